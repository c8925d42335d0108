// A store for express-rate-limit.

const { checkOptions, checkString } = require("./checks.js");
const { FixedWindows } = require("./stores/fixed-windows.js");
const { toMax, toStoreLimiter, toWindowMs } = require("./stores/options.js");

/** @import * as Api from "../types/express-rate-limit.js" */
/** @import { Usage } from "./stores/fixed-windows.js" */

/** @implements {Api.TollgateStore} */
class TollgateStore {
  #limiter;
  #windows;
  /** @type {{ windowMs: unknown, limit: unknown } | undefined} */
  #options;

  /** @param {Api.TollgateStoreOptions} [options] */
  constructor(options = {}) {
    checkOptions("options", options, ["store", "prefix"]);
    this.prefix = checkString("prefix", options.prefix ?? "rl:");
    this.localKeys = options.store === undefined;
    this.#limiter = toStoreLimiter(options.store);
    this.#windows = new FixedWindows(this.#limiter, this.prefix);
  }

  /** @type {Api.TollgateStore["init"]} */
  init({ windowMs, limit }) {
    this.#options = { windowMs, limit };
    // The library only logs what this throws, so each request gets the error too.
    toWindowMs(windowMs);
  }

  /** @param {string} key */
  async get(key) {
    const usage = await this.#windows.read(key, this.#windowMs());
    return usage.count === 0 ? undefined : toClientHits(usage);
  }

  /** @param {string} key */
  async increment(key) {
    const max = toMax(this.#options?.limit);
    return toClientHits(await this.#windows.add(key, this.#windowMs(), max));
  }

  /** @param {string} key */
  async decrement(key) {
    await this.#windows.remove(key, this.#windowMs());
  }

  /** @param {string} key */
  async resetKey(key) {
    await this.#limiter.reset(this.prefix + key);
  }

  async resetAll() {
    await this.#limiter.deletePrefixed(this.prefix);
  }

  #windowMs() {
    if (this.#options === undefined) {
      throw new Error("the store has no window yet: pass it to rateLimit, or call its init");
    }
    return toWindowMs(this.#options.windowMs);
  }
}

/** @param {Usage} usage */
function toClientHits({ count, resetAfterMs }) {
  return { totalHits: count, resetTime: new Date(Date.now() + resetAfterMs) };
}

module.exports = { TollgateStore };
