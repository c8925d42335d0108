// Counts requests with `RL.HIT`, as express-rate-limit and @fastify/rate-limit do. A window starts at a client's
// first request, denied requests count too, and the library compares the count with its limit.

const { MAX_AMOUNT } = require("../checks.js");

/** @import { Decision, Limiter } from "../../types/index.js" */
/** @typedef {{ count: number, resetAfterMs: number }} Usage */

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
   * @returns {Promise<Usage>}
   */
  async add(key, windowMs, max) {
    const decision = await this.#limiter.hit(this.#prefix + key, toLimit(windowMs, max));
    if (decision.source === "failed_open") {
      return { count: 1, resetAfterMs: windowMs };
    }
    if (decision.allowed) {
      return toUsage(decision, max);
    }
    const denied = { count: max + 1, resetAfterMs: decision.retryAfterMs ?? windowMs };
    if (decision.source === "failed_closed") {
      return denied;
    }
    // A denied request must count, or else taking it back, as `skipFailedRequests` does, would make room for another.
    const charged = await this.#limiter.charge(this.#prefix + key, toLimit(windowMs));
    if (decision.banned) {
      return denied;
    }
    // If the window has just ended, the count is of the new one. If the node has just failed, the denial stands.
    return charged.source === "store" || charged.source === decision.source ? toUsage(charged) : denied;
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   */
  async read(key, windowMs) {
    return toUsage(await this.#limiter.peek(this.#prefix + key, toLimit(windowMs)));
  }

  /**
   * @param {string} key
   * @param {number} windowMs
   */
  async remove(key, windowMs) {
    return toUsage(await this.#limiter.refund(this.#prefix + key, toLimit(windowMs)));
  }
}

/**
 * A counter is the same whatever its limit. With the greatest limit, `remaining` shows all of its usage.
 *
 * @param {number} windowMs
 */
function toLimit(windowMs, max = MAX_AMOUNT) {
  return `${max}/${windowMs}ms fixed from first`;
}

/**
 * @param {Decision} decision
 * @param {number} max The limit that the call named.
 * @returns {Usage}
 */
function toUsage({ limit, remaining, resetAfterMs, retryAfterMs, source, banned }, max = MAX_AMOUNT) {
  if (banned || source === "failed_closed") {
    return { count: max + 1, resetAfterMs: retryAfterMs ?? resetAfterMs };
  }
  if (source === "failed_local") {
    // The process has its share of the limit, so each of its requests stands for several.
    return { count: Math.round(((limit - remaining) * max) / limit), resetAfterMs };
  }
  return { count: limit - remaining, resetAfterMs };
}

module.exports = { FixedWindows };
