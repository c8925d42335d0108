// One middleware's rules and store, and the deciding of a request, for any framework.

const { run } = require("../calls.js");
const { nativeOf, toLimiter } = require("../limiter.js");
const { native } = require("../native.js");
const { parseHop } = require("./address.js");
const { showBody } = require("./body.js");
const { toIdentity } = require("./caller.js");
const { isClosed } = require("./connection.js");
const { changeRequest, requestHeaders } = require("./headers.js");
const { toRulesSource } = require("./options.js");
const { track } = require("./tracked-request.js");

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { MiddlewareOptions } from "../../types/middleware.js" */
/** @import { Admission, Exchange, Gate, HttpRequest, Refusal } from "./addon.js" */
/** @import { Limiter } from "../../types/index.js" */
/** @typedef {ReturnType<typeof track>} TrackedRequest */

/**
 * What a framework knows of a request.
 *
 * @template Request
 * @typedef {object} Framework
 * @property {(request: Request) => string} target The path and the query, as they were sent.
 * @property {(request: Request) => string | undefined} address The caller's, by the proxies that it trusts.
 * @property {(request: Request) => string | undefined} host Likewise.
 */

/** @typedef {{ isAdmitted: boolean, refusal?: Refusal }} Verdict With neither, the caller has gone. */

const ADMITTED = { isAdmitted: true };
const ABANDONED = { isAdmitted: false };

/**
 * Middlewares that name the same nodes share their connections.
 *
 * @type {Map<string, Limiter>}
 */
const limiters = new Map();

/**
 * How many guards have been made of each unnamed limit.
 *
 * @type {Map<string, number>}
 */
const uses = new Map();

/** @template {{ body?: unknown }} Request */
class Guard {
  #framework;
  #source;
  #nameCaller;
  #limiter;
  #inheritsStore;
  /** Routes and scopes do not always have names of their own, so equal limits are also numbered as they are made. */
  #ordinalSuffix = "";
  #gate;
  /**
   * A limit in code has a gate for each route, and for each store that it inherits.
   *
   * @type {WeakMap<Limiter, Map<string, Gate>>}
   */
  #routeGates = new WeakMap();

  /**
   * @param {Framework<Request>} framework
   * @param {MiddlewareOptions<Request>} options
   */
  constructor(framework, options) {
    this.#framework = framework;
    this.#source = toRulesSource(options);
    this.#nameCaller = options.caller;
    this.#limiter = limiterFor(options.store, this.#source.limit !== undefined);
    this.#inheritsStore = options.store === undefined && this.#source.limit !== undefined;
    this.#gate = new native.Gate(nativeOf(this.#limiter), this.#source);
    if (options.limit !== undefined && options.name === undefined) {
      const ordinal = countUse(String(options.limit));
      this.#ordinalSuffix = ordinal === 1 ? "" : ` #${ordinal}`;
    }
  }

  async ready() {
    await run(this.#gate.ready());
  }

  close() {
    this.#gate.close();
  }

  /**
   * Decides a request. If it is admitted, its response gets the limit headers, and settles it.
   *
   * @param {Request} request
   * @param {IncomingMessage} raw
   * @param {ServerResponse} response
   * @param {string} route The same in every process, or empty.
   * @returns {Promise<Verdict>}
   */
  async admit(request, raw, response, route) {
    if (isClosed(raw, response)) {
      return ABANDONED;
    }
    const tracked = track(raw, response);
    const outer = tracked.innermost();
    const limiter = this.#inheritsStore ? (outer?.limiter ?? this.#limiter) : this.#limiter;
    const gate = this.#gateFor(limiter, `${route}${this.#ordinalSuffix}`.trim());
    if (tracked.hasPassed(gate)) {
      return ADMITTED;
    }
    const head = this.#describe(gate, request, raw);
    let identity = outer?.identity ?? {};
    if (this.#nameCaller !== undefined) {
      identity = toIdentity(await this.#nameCaller(request));
    }
    const exchange = gate.begin({ ...head, caller: identity.id, tier: identity.tier });
    try {
      const { refusal, changes } = await decide(exchange, tracked, raw, request.body);
      if (tracked.isClosed) {
        exchange.close();
        return ABANDONED;
      }
      if (changes === undefined) {
        if (refusal?.status === 408 && raw.httpVersionMajor === 1) {
          // Node would go on waiting for the rest of the body.
          refusal.headers.push("connection", "close");
        }
        return { isAdmitted: false, refusal };
      }
      changeRequest(raw, changes);
      tracked.add({ gate, exchange, limiter, identity, hasEstimate: this.#source.limit?.cost !== undefined });
      return ADMITTED;
    } catch (error) {
      exchange.close();
      if (tracked.isClosed || isClosed(raw, response)) {
        return ABANDONED;
      }
      throw error;
    }
  }

  /**
   * @param {Limiter} limiter
   * @param {string} route
   */
  #gateFor(limiter, route) {
    const { limit } = this.#source;
    if (limit === undefined || (limiter === this.#limiter && route === "")) {
      return this.#gate;
    }
    const gates = this.#routeGates.get(limiter) ?? new Map();
    let gate = gates.get(route);
    if (gate === undefined) {
      gate = new native.Gate(nativeOf(limiter), { limit: { ...limit, route: route || undefined } });
      this.#routeGates.set(limiter, gates.set(route, gate));
    }
    return /** @type {Gate} */ (gate);
  }

  /**
   * @param {Gate} gate
   * @param {Request} request
   * @param {IncomingMessage} raw
   * @returns {Omit<HttpRequest, "caller" | "tier">}
   */
  #describe(gate, request, raw) {
    const headers = requestHeaders(raw);
    let peer = raw.socket.remoteAddress;
    // Rules that trust the peer read its headers themselves, and may read more than the framework does.
    if (raw.headers["x-forwarded-for"] !== undefined && !gate.trustsPeer(peer)) {
      peer = parseHop(this.#framework.address(request)) ?? peer;
    }
    const host = raw.headers["x-forwarded-host"] === undefined ? undefined : this.#framework.host(request);
    if (host !== undefined) {
      headers.push("host", host);
    }
    return { method: raw.method ?? "", target: this.#framework.target(request), headers, peer };
  }
}

/**
 * @param {Exchange} exchange
 * @param {TrackedRequest} tracked
 * @param {IncomingMessage} raw
 * @param {unknown} parsedBody
 */
async function decide(exchange, tracked, raw, parsedBody) {
  const admission = await admitUnlessClosed(exchange, tracked);
  const needsBody = admission.refusal === undefined && admission.changes === undefined;
  if (!needsBody || tracked.isClosed) {
    return admission;
  }
  tracked.discardUnreadBody();
  await showBody(exchange, raw, parsedBody, tracked.signal);
  return admitUnlessClosed(exchange, tracked);
}

/**
 * @param {Exchange} exchange
 * @param {TrackedRequest} tracked
 * @returns {Admission | Promise<Admission>}
 */
function admitUnlessClosed(exchange, tracked) {
  if (tracked.isClosed) {
    return {};
  }
  const call = exchange.admit();
  // A signal is slow to make, and a call that has finished needs none.
  return run(call, call === 0 ? undefined : tracked.signal);
}

/** @param {string} limit */
function countUse(limit) {
  const count = (uses.get(limit) ?? 0) + 1;
  uses.set(limit, count);
  return count;
}

/**
 * @param {MiddlewareOptions<never>["store"]} store
 * @param {boolean} isInCode Limits in code share one store in this process, where their names tell them apart.
 */
function limiterFor(store, isInCode) {
  const isShared = store === undefined ? isInCode : typeof store === "string" || Array.isArray(store);
  if (!isShared) {
    return toLimiter(store);
  }
  const key = JSON.stringify(store ?? null);
  const limiter = limiters.get(key) ?? toLimiter(store);
  limiters.set(key, limiter);
  return limiter;
}

module.exports = { Guard };
