// Reads the options of a store for express-rate-limit or @fastify/rate-limit. Both libraries take their numbers from
// anywhere, such as the text of an environment variable.

const { MAX_AMOUNT, MAX_DURATION_MS, outOfRange } = require("../checks.js");
const { toLimiter } = require("../limiter.js");

/** By default these libraries answer a store's error with a 500, so a short stall of the node must not be one. */
const TIMEOUT_MS = 1000;

/** @param {Parameters<typeof toLimiter>[0]} store */
function toStoreLimiter(store) {
  return toLimiter(store, { onFailure: "throw", timeoutMs: TIMEOUT_MS });
}

/**
 * A window that is longer than the longest, as in "never reset", gets the longest.
 *
 * @param {unknown} value
 */
function toWindowMs(value) {
  const windowMs = Math.ceil(Number(value));
  if (Number.isNaN(windowMs) || windowMs < 0) {
    throw outOfRange(`the window must be a number of milliseconds, not ${value}`);
  }
  return Math.min(Math.max(windowMs, 1), MAX_DURATION_MS);
}

/**
 * A limit that is not known, such as a function of the request, is left for the library to apply.
 *
 * @param {unknown} value
 */
function toMax(value) {
  const max = Math.floor(Number(value));
  return max >= 0 && max < MAX_AMOUNT ? max : MAX_AMOUNT;
}

module.exports = { toMax, toStoreLimiter, toWindowMs };
