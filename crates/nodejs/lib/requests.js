// Turns a call's limits and options into a request for the native library.

const {
  checkBytes,
  checkDuration,
  checkInteger,
  checkOptions,
  checkString,
  optional,
  wrongType,
} = require("./checks.js");
const { keepUntilExit } = require("./exit.js");

/** @import { LimitSpec, Limiter as NativeLimiter, RequestSpec } from "./addon.js" */
/** @import { Limit, Limits, RequestOptions } from "../types/index.js" */

const REQUEST_OPTIONS = ["cost", "id", "keepMs", "maxWaitMs", "ban", "syncMs"];
const LIMIT_OPTIONS = ["limit", "name", "units", "key"];
const BAN_OPTIONS = ["strikes", "withinMs", "durationMs"];

const MAX_PREPARED = 1024;
/** Holds a request that is not worth keeping, until its call has started. */
const SCRATCH_SLOT = 0;

/**
 * @param {Limits} limits
 * @param {RequestOptions} [options]
 * @param {readonly string[]} [known] The options that this call takes.
 * @returns {RequestSpec}
 */
function toRequest(limits, options = {}, known = REQUEST_OPTIONS) {
  checkOptions("options", options, known);
  /** @type {readonly Limit[]} */
  const list = Array.isArray(limits) ? limits : [limits];
  return {
    limits: Array.from(list, toLimit),
    cost: optional(checkInteger, "cost", options.cost),
    id: optional(checkBytes, "id", options.id),
    keepMs: optional(checkDuration, "keepMs", options.keepMs),
    maxWaitMs: optional(checkDuration, "maxWaitMs", options.maxWaitMs),
    ban: toBan(options.ban),
    syncMs: optional(checkDuration, "syncMs", options.syncMs),
  };
}

/**
 * @param {Limits | undefined} limits
 * @param {{ cost?: number | undefined } | undefined} options
 */
function toTrueCosts(limits, options) {
  if (limits === undefined && options === undefined) {
    return undefined;
  }
  return toRequest(/** @type {Limits} */ (limits), options, ["cost"]);
}

/**
 * @param {Limit} limit
 * @returns {LimitSpec}
 */
function toLimit(limit) {
  if (typeof limit === "string") {
    return { limit };
  }
  if (typeof limit !== "object") {
    throw wrongType("a limit", 'a string such as "100/min", or an object', limit);
  }
  checkOptions("a limit", limit, LIMIT_OPTIONS);
  return {
    limit: checkString("limit", limit.limit),
    name: optional(checkString, "name", limit.name),
    units: optional(checkInteger, "units", limit.units),
    key: optional(checkBytes, "key", limit.key),
  };
}

/** @param {RequestOptions["ban"]} ban */
function toBan(ban) {
  if (ban === undefined) {
    return undefined;
  }
  checkOptions("ban", ban, BAN_OPTIONS);
  return {
    strikes: checkInteger("ban.strikes", ban.strikes),
    withinMs: checkDuration("ban.withinMs", ban.withinMs),
    durationMs: checkDuration("ban.durationMs", ban.durationMs),
  };
}

/** The requests that a native limiter has parsed and kept, so that a repeated one crosses over as a number. */
class PreparedRequests {
  #limiter;
  /** @type {Map<string, number>} */
  #slots = new Map();

  /** @param {NativeLimiter} limiter */
  constructor(limiter) {
    this.#limiter = limiter;
  }

  /**
   * The slot holds the request until the next use of this method.
   *
   * @param {Limits} limits
   * @param {RequestOptions | undefined} options
   */
  slotOf(limits, options) {
    if (typeof limits === "string" && options === undefined) {
      return this.#slots.get(limits) ?? this.#keep(limits, toRequest(limits));
    }
    const request = toRequest(limits, options);
    if (request.id !== undefined || request.limits.some((limit) => limit.key !== undefined)) {
      this.#limiter.prepare(SCRATCH_SLOT, request);
      return SCRATCH_SLOT;
    }
    const text = JSON.stringify(request);
    return this.#slots.get(text) ?? this.#keep(text, request);
  }

  /**
   * @param {string} text
   * @param {RequestSpec} request
   */
  #keep(text, request) {
    if (this.#slots.size === MAX_PREPARED) {
      this.#slots.clear();
    }
    const slot = this.#slots.size + 1;
    this.#limiter.prepare(slot, request);
    this.#slots.set(text, slot);
    if (request.syncMs !== undefined) {
      keepUntilExit(this.#limiter);
    }
    return slot;
  }
}

module.exports = { PreparedRequests, REQUEST_OPTIONS, toRequest, toTrueCosts };
