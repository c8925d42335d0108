// A store for @fastify/rate-limit.

const { MAX_DURATION_MS, checkOptions, checkString } = require("./checks.js");
const { toLimiter } = require("./limiter.js");
const { addRequest, readUsage, removeRequest, toMax, toWindowMs } = require("./windows.js");

/** @import * as Api from "../types/fastify-rate-limit.js" */
/** @import { Count, Limiter } from "../types/index.js" */
/** @import { Usage } from "./windows.js" */
/**
 * What the plugin passes, for itself or for a route.
 *
 * @typedef {object} PluginOptions
 * @property {boolean} [continueExceeding]
 * @property {boolean} [exponentialBackoff]
 * @property {unknown} [max]
 * @property {unknown} [timeWindow]
 * @property {{ method?: string | string[], url?: string }} [routeInfo]
 */

/** @type {typeof Api.createStore} */
function createStore(options = {}) {
  checkOptions("options", options, ["store", "prefix"]);
  const prefix = checkString("prefix", options.prefix ?? "fastify-rate-limit-");
  const limiter = toLimiter(options.store, { onFailure: "throw" });
  return class extends Store {
    /** @param {object} pluginOptions */
    constructor(pluginOptions) {
      super(limiter, prefix, pluginOptions);
    }
  };
}

/** @implements {Api.TollgateStore} */
class Store {
  #limiter;
  #prefix;
  #windows;

  /**
   * @param {Limiter} limiter
   * @param {string} prefix
   * @param {PluginOptions} options
   */
  constructor(limiter, prefix, options) {
    this.#limiter = limiter;
    this.#prefix = prefix;
    const endMoves = options.continueExceeding || options.exponentialBackoff || typeof options.timeWindow === "function";
    this.#windows = endMoves ? new MovingWindows(limiter, prefix, options) : new FixedWindows(limiter, prefix);
  }

  /** @type {Api.TollgateStore["incr"]} */
  incr(key, callback, timeWindow, max) {
    answer(callback, () => this.#windows.add(key, toWindowMs(timeWindow), toMax(max)));
  }

  /** @type {Api.TollgateStore["read"]} */
  read(key, callback, timeWindow) {
    answer(callback, () => this.#windows.read(key, toWindowMs(timeWindow)));
  }

  /** @type {Api.TollgateStore["decr"]} */
  decr(key, callback, timeWindow) {
    answer(callback, () => this.#windows.remove(key, toWindowMs(timeWindow)));
  }

  /** @param {PluginOptions} options */
  child(options) {
    return new Store(this.#limiter, `${this.#prefix}${scopeOf(options)}-`, options);
  }
}

/** Windows of one length, which `RL.HIT` counts. */
class FixedWindows {
  #limiter;
  #prefix;

  /**
   * @param {Limiter} limiter
   * @param {string} prefix
   */
  constructor(limiter, prefix) {
    this.#limiter = limiter;
    this.#prefix = prefix;
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   * @param {number} max
   */
  add(key, windowMs, max) {
    return addRequest(this.#limiter, this.#prefix + key, windowMs, max);
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   */
  read(key, windowMs) {
    return readUsage(this.#limiter, this.#prefix + key, windowMs);
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   */
  remove(key, windowMs) {
    return removeRequest(this.#limiter, this.#prefix + key, windowMs);
  }
}

/** Windows whose end depends on the request, or moves when the limit is exceeded. Plain counters hold them. */
class MovingWindows {
  #limiter;
  #prefix;
  #options;

  /**
   * @param {Limiter} limiter
   * @param {string} prefix
   * @param {PluginOptions} options
   */
  constructor(limiter, prefix, options) {
    this.#limiter = limiter;
    // A key cannot be both kinds, and a deployment may change the options while its windows run.
    this.#prefix = `${prefix}moving-`;
    this.#options = options;
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   * @param {number} max
   */
  async add(key, windowMs, max) {
    const counter = this.#prefix + key;
    const usage = toUsage(await this.#limiter.increment(counter, 1, { expiresInMs: windowMs }));
    const { continueExceeding, exponentialBackoff } = this.#options;
    if (usage.count > max && (continueExceeding || exponentialBackoff)) {
      const doublings = continueExceeding ? 0 : usage.count - max - 1;
      usage.resetAfterMs = Math.min(windowMs * 2 ** doublings, MAX_DURATION_MS);
      await this.#limiter.expire(counter, usage.resetAfterMs);
    }
    return usage;
  }

  /** @param {string} key */
  async read(key) {
    return toUsage(await this.#limiter.count(this.#prefix + key));
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   */
  async remove(key, windowMs) {
    const counter = this.#prefix + key;
    const before = await this.#limiter.count(counter);
    if (before.value <= 0) {
      return toUsage(before);
    }
    const after = await this.#limiter.increment(counter, -1, { expiresInMs: windowMs });
    // Another refund, or the window's end, came in between.
    if (after.value < 0) {
      return toUsage(await this.#limiter.increment(counter, 1, { expiresInMs: windowMs }));
    }
    return toUsage(after);
  }
}

/**
 * Each route counts apart. `fastify.rateLimit()` and `createRateLimit()` have no route, so only their limits
 * tell them apart in every process alike.
 *
 * @param {PluginOptions} options
 */
function scopeOf({ routeInfo, max, timeWindow }) {
  if (routeInfo?.url !== undefined) {
    return `${routeInfo.method}${routeInfo.url}`;
  }
  return [max, timeWindow].map((value) => (typeof value === "number" ? value : "any")).join("/");
}

/**
 * @param {Count} count
 * @returns {Usage}
 */
function toUsage({ value, expiresInMs }) {
  return { count: Math.max(value, 0), resetAfterMs: expiresInMs ?? 0 };
}

/**
 * @param {Api.StoreCallback} callback
 * @param {() => Promise<Usage>} work
 */
async function answer(callback, work) {
  let usage;
  try {
    usage = await work();
  } catch (error) {
    callback(/** @type {Error} */ (error));
    return;
  }
  callback(null, { current: usage.count, ttl: usage.resetAfterMs });
}

module.exports = { createStore };
