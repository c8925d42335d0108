// Counts requests in plain counters, for windows whose end depends on the request, or moves when the limit is
// exceeded. A limit's window cannot do that.

const { MAX_AMOUNT, MAX_DURATION_MS } = require("../checks.js");
const { policyOf } = require("../limiter.js");

/** @import { Count, Limiter } from "../../types/index.js" */
/** @import { Usage } from "./fixed-windows.js" */

/** What a limiter's `closed` policy asks for. */
const CLOSED_RETRY_MS = 1000;

class MovingWindows {
  #limiter;
  #policy;
  #prefix;
  #options;

  /**
   * @param {Limiter} limiter
   * @param {string} prefix
   * @param {{ continueExceeding?: boolean, exponentialBackoff?: boolean }} options
   */
  constructor(limiter, prefix, options) {
    this.#limiter = limiter;
    this.#policy = policyOf(limiter);
    // A key cannot be both kinds, and a deployment may change the options while its windows run.
    this.#prefix = `${prefix}moving-`;
    this.#options = options;
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   * @param {number} max
   */
  add(key, windowMs, max) {
    return this.#add(this.#prefix + key, windowMs, max).catch((error) => this.#byPolicy(error, max));
  }

  /** @param {string} key */
  read(key) {
    return this.#read(this.#prefix + key).catch((error) => this.#byPolicy(error, MAX_AMOUNT));
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   */
  remove(key, windowMs) {
    return this.#remove(this.#prefix + key, windowMs).catch((error) => this.#byPolicy(error, MAX_AMOUNT));
  }

  /**
   * @param {string} counter
   * @param {number} windowMs
   * @param {number} max
   */
  async #add(counter, windowMs, max) {
    const usage = await this.#increment(counter, 1, windowMs);
    const { continueExceeding, exponentialBackoff } = this.#options;
    if (usage.count > max && (continueExceeding || exponentialBackoff)) {
      const doublings = continueExceeding ? 0 : usage.count - max - 1;
      usage.resetAfterMs = Math.min(windowMs * 2 ** doublings, MAX_DURATION_MS);
      await this.#limiter.expire(counter, usage.resetAfterMs);
    }
    return usage;
  }

  /** @param {string} counter */
  async #read(counter) {
    return this.#toUsage(await this.#limiter.count(counter));
  }

  /**
   * @param {string} counter
   * @param {number} windowMs
   */
  async #remove(counter, windowMs) {
    const before = await this.#read(counter);
    if (before.count <= 0) {
      return before;
    }
    const after = await this.#increment(counter, -1, windowMs);
    if (after.count < 0) {
      // Another refund, or the window's end, came in between.
      return this.#increment(counter, 1, windowMs);
    }
    return after;
  }

  /**
   * @param {string} counter
   * @param {number} amount
   * @param {number} windowMs
   */
  async #increment(counter, amount, windowMs) {
    return this.#toUsage(await this.#limiter.increment(counter, amount, { expiresInMs: windowMs }));
  }

  /**
   * @param {Count} count
   * @returns {Usage}
   */
  #toUsage({ value, expiresInMs, source }) {
    const processes = source === "failed_local" ? this.#policy.instances : 1;
    return { count: value * processes, resetAfterMs: expiresInMs ?? 0 };
  }

  /**
   * A limiter applies `open` and `closed` only to limits.
   *
   * @param {NodeJS.ErrnoException} error
   * @param {number} max
   * @returns {Usage}
   */
  #byPolicy(error, max) {
    if (error.code !== "ERR_TOLLGATE_UNAVAILABLE" || this.#policy.onFailure === "throw") {
      throw error;
    }
    if (this.#policy.onFailure === "closed") {
      return { count: max + 1, resetAfterMs: CLOSED_RETRY_MS };
    }
    return { count: 0, resetAfterMs: 0 };
  }
}

module.exports = { MovingWindows };
