// The error for a denial.

/** @import * as Api from "../types/index.js" */

/** @implements {Api.RateLimitError} */
class RateLimitError extends Error {
  /** @readonly */
  code = "ERR_TOLLGATE_DENIED";

  /** @param {Api.Decision} decision */
  constructor(decision) {
    super(describe(decision));
    this.name = "RateLimitError";
    this.decision = decision;
  }
}

/** @param {Api.Decision} decision */
function describe({ banned, retryAfterMs, source }) {
  if (source === "failed_closed") {
    return "the store did not answer, and the failure policy is closed";
  }
  if (retryAfterMs === null) {
    return "the cost is more than the limit ever allows";
  }
  return `${banned ? "the key is banned" : "the limit is reached"}: retry in ${retryAfterMs} ms`;
}

module.exports = { RateLimitError };
