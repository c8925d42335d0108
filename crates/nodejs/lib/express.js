// Middleware for Express 4 and 5.

const { nearestHop } = require("./middleware/address.js");
const { Guard } = require("./middleware/guard.js");
const { writeRefusalHeaders } = require("./middleware/headers.js");
const { reportCost } = require("./middleware/tracked-request.js");

/** @import { NextFunction, Request, Response } from "express" */
/** @import * as Api from "../types/express.js" */
/** @import { Framework } from "./middleware/guard.js" */

/** @type {Framework<Request>} */
const EXPRESS = {
  target: (request) => request.originalUrl ?? request.url,
  address: (request) => (request.app?.get("trust proxy") === true ? nearestHop(request) : request.ip),
  host: (request) => request.hostname,
};

/** @type {typeof Api.rateLimit} */
function rateLimit(options) {
  const guard = new Guard(EXPRESS, options);

  /**
   * @param {Request} request
   * @param {Response} response
   * @param {NextFunction} next
   */
  function tollgate(request, response, next) {
    guard
      .admit(request, request, response, routeOf(request, tollgate))
      .then(({ isAdmitted, refusal }) => {
        if (isAdmitted) {
          next();
        } else if (refusal !== undefined && !response.headersSent) {
          response.statusCode = refusal.status;
          writeRefusalHeaders(response, refusal.headers);
          response.setHeader("Content-Length", Buffer.byteLength(refusal.body));
          response.end(refusal.body);
        }
      })
      .catch(next);
  }
  return /** @type {Api.RateLimitMiddleware} */ (Object.assign(tollgate, { ready: () => guard.ready() }));
}

/**
 * Such as `POST /login`, or nothing under `app.use`, where `route` may be left from an earlier handler.
 *
 * @param {Request} request
 * @param {unknown} middleware
 */
function routeOf(request, middleware) {
  /** @type {{ path: unknown, methods: object, stack: { handle: unknown }[] } | undefined} */
  const route = request.route;
  if (!route?.stack.some((layer) => layer.handle === middleware)) {
    return "";
  }
  return `${Object.keys(route.methods).join().toUpperCase()} ${route.path}`;
}

/** @type {typeof Api.setCost} */
function setCost(request, cost, rule) {
  reportCost(request, cost, rule);
}

module.exports = { rateLimit, setCost };
