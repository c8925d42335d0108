// A plugin and a route hook for Fastify 5.

const { outOfRange } = require("./checks.js");
const { nearestHop } = require("./middleware/address.js");
const { Guard } = require("./middleware/guard.js");
const { writeRefusalHeaders } = require("./middleware/headers.js");
const { reportCost } = require("./middleware/tracked-request.js");

/** @import { FastifyInstance, FastifyReply, FastifyRequest, onRequestHookHandler } from "fastify" */
/** @import * as Api from "../types/fastify.js" */
/** @import { Framework } from "./middleware/guard.js" */

const HOOKS = ["onRequest", "preValidation", "preHandler"];

/** A request through more proxies than anybody has, at reserved addresses. */
const FORGED_REQUEST = {
  socket: { remoteAddress: "240.0.0.1" },
  headers: { "x-forwarded-for": ["192.0.2.1", ...Array(16).fill("100::1")].join() },
};

/** @type {WeakMap<FastifyInstance, boolean>} */
const trustsEverybody = new WeakMap();

/** @type {Framework<FastifyRequest>} */
const FASTIFY = {
  // Fastify routes by what `rewriteUrl` gives, but rules are about what the caller sent.
  target: (request) => request.originalUrl,
  address: (request) => (believesAnyProxy(request) ? nearestHop(request.raw) : request.ip),
  host: (request) => request.host,
};

/**
 * Fastify does not show its `trustProxy`, so this asks what it would make of a forged request.
 *
 * @param {FastifyRequest} request
 */
function believesAnyProxy(request) {
  let believes = trustsEverybody.get(request.server);
  if (believes === undefined) {
    believes = Object.create(request, { raw: { value: FORGED_REQUEST } }).ip === "192.0.2.1";
    trustsEverybody.set(request.server, believes);
  }
  return believes;
}

/**
 * @param {FastifyInstance} app
 * @param {Api.RateLimitOptions} options
 */
async function rateLimit(app, options) {
  const { hook = "onRequest", ...guardOptions } = options;
  if (!HOOKS.includes(hook)) {
    throw outOfRange(`hook must be one of ${HOOKS.join(", ")}, not ${JSON.stringify(hook)}`);
  }
  const guard = new Guard(FASTIFY, guardOptions);
  app.addHook("onClose", async () => guard.close());
  await guard.ready();
  // The three hooks take the same arguments.
  const name = /** @type {"onRequest"} */ (hook);
  const limit = hookOf(guard, () => app.prefix);
  app.addHook(name, limit);
}

// These make its hook apply to the instance that registers it, and not to a new scope.
Object.assign(rateLimit, {
  [Symbol.for("skip-override")]: true,
  [Symbol.for("fastify.display-name")]: "tollgate-limiter",
  [Symbol.for("plugin-meta")]: { name: "tollgate-limiter", fastify: "5.x" },
});

/** @type {typeof Api.routeLimit} */
function routeLimit(options) {
  return /** @type {Api.RouteLimitHook} */ (hookOf(new Guard(FASTIFY, options), routeOf));
}

/**
 * Such as `POST /login`. The twins that Fastify adds, for HEAD and for a trailing slash, get the same.
 *
 * @param {FastifyRequest} request
 */
function routeOf(request) {
  const { method, url } = request.routeOptions;
  if (url === undefined) {
    return "404";
  }
  return `${method === "HEAD" ? "GET" : method} ${url.replace(/(?<=.)\/$/, "")}`;
}

/**
 * @param {InstanceType<typeof Guard<FastifyRequest>>} guard
 * @param {(request: FastifyRequest) => string} nameRoute
 * @returns {onRequestHookHandler}
 */
function hookOf(guard, nameRoute) {
  return function tollgate(request, reply, done) {
    guard
      .admit(request, request.raw, reply.raw, nameRoute(request))
      .then(({ isAdmitted, refusal }) => {
        if (isAdmitted) {
          done();
        } else if (refusal !== undefined && !reply.sent) {
          writeRefusalHeaders(headersOf(reply), refusal.headers);
          // Fastify would add a charset to the type of a string.
          reply.code(refusal.status).send(Buffer.from(refusal.body));
        }
      })
      .catch(done);
  };
}

/** @param {FastifyReply} reply */
function headersOf(reply) {
  return { getHeader: reply.getHeader.bind(reply), setHeader: reply.header.bind(reply) };
}

/** @type {typeof Api.setCost} */
function setCost(request, cost, rule) {
  reportCost(request?.raw, cost, rule);
}

module.exports = { rateLimit, routeLimit, setCost };
