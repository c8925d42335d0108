// Counts requests as express-rate-limit and @fastify/rate-limit do. A window starts at a client's first
// request, denied requests count too, and the library compares the count with its limit.

const { MAX_AMOUNT, MAX_DURATION_MS, outOfRange } = require("./checks.js");

/** @import { Decision, Limiter } from "../types/index.js" */
/** @typedef {{ count: number, resetAfterMs: number }} Usage */

/**
 * Both libraries take numbers from anywhere, such as the text of an environment variable.
 *
 * @param {unknown} value
 */
function toWindowMs(value) {
  const windowMs = Math.ceil(Number(value));
  if (!(windowMs >= 0 && windowMs <= MAX_DURATION_MS)) {
    throw outOfRange(`the window must be from 0 to ${MAX_DURATION_MS} ms (400 days), not ${value}`);
  }
  return Math.max(windowMs, 1);
}

/**
 * A limit that is not known, such as a function of the request, denies nothing here.
 *
 * @param {unknown} value
 */
function toMax(value) {
  const max = Math.floor(Number(value));
  return max >= 0 && max < MAX_AMOUNT ? max : MAX_AMOUNT;
}

/**
 * A counter is the same whatever its limit, so it can be read and charged with a limit that hides nothing.
 *
 * @param {number} windowMs
 * @param {number} max
 */
function toLimit(windowMs, max = MAX_AMOUNT) {
  return `${max}/${windowMs}ms fixed from first`;
}

/**
 * @param {Decision} decision
 * @param {number} max The limit that the call named.
 * @returns {Usage}
 */
function toUsage({ limit, remaining, resetAfterMs, source }, max = MAX_AMOUNT) {
  const count = limit - remaining;
  if (source === "failed_local") {
    // The process has its share of the limit, so each of its requests stands for several.
    return { count: Math.round((count * max) / limit), resetAfterMs };
  }
  return { count, resetAfterMs };
}

/**
 * @param {Limiter} limiter
 * @param {string} key
 * @param {number} windowMs
 * @param {number} max
 * @returns {Promise<Usage>}
 */
async function addRequest(limiter, key, windowMs, max) {
  const decision = await limiter.hit(key, toLimit(windowMs, max));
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
  const charged = await limiter.charge(key, toLimit(windowMs));
  if (decision.banned || charged.source === "failed_open" || charged.source === "failed_closed") {
    return denied;
  }
  return toUsage(charged);
}

/**
 * @param {Limiter} limiter
 * @param {string} key
 * @param {number} windowMs
 */
async function removeRequest(limiter, key, windowMs) {
  return toUsage(await limiter.refund(key, toLimit(windowMs)));
}

/**
 * @param {Limiter} limiter
 * @param {string} key
 * @param {number} windowMs
 */
async function readUsage(limiter, key, windowMs) {
  return toUsage(await limiter.peek(key, toLimit(windowMs)));
}

module.exports = { addRequest, readUsage, removeRequest, toMax, toWindowMs };
