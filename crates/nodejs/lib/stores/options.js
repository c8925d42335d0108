// Reads the numbers that express-rate-limit and @fastify/rate-limit pass to a store. Both libraries take them from
// anywhere, such as the text of an environment variable.

const { MAX_AMOUNT, MAX_DURATION_MS, outOfRange } = require("../checks.js");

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

module.exports = { toMax, toWindowMs };
