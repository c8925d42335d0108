// A store for @fastify/rate-limit.

const { checkOptions, checkString } = require("./checks.js");
const { FixedWindows } = require("./stores/fixed-windows.js");
const { MovingWindows } = require("./stores/moving-windows.js");
const { toMax, toStoreLimiter, toWindowMs } = require("./stores/options.js");

/** @import * as Api from "../types/fastify-rate-limit.js" */
/** @import { Limiter } from "../types/index.js" */
/** @import { Usage } from "./stores/fixed-windows.js" */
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
  const limiter = toStoreLimiter(options.store);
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
    const endMoves =
      options.continueExceeding || options.exponentialBackoff || typeof options.timeWindow === "function";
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
