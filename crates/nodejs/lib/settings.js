// Turns the arguments of `new Limiter` into settings for the native library.

const {
  checkDuration,
  checkInteger,
  checkOptions,
  checkPath,
  checkString,
  optional,
  outOfRange,
  wrongType,
} = require("./checks.js");

/** @import { Settings } from "./addon.js" */
/** @import { LimiterOptions } from "../types/index.js" */

const LIMITER_OPTIONS = ["timeoutMs", "onFailure", "instances", "maxMemory", "caFile", "passwordFile"];
const POLICIES = ["open", "closed", "local", "throw"];
const MAX_INSTANCES = 1_000_000;

/**
 * @param {unknown} urls
 * @param {LimiterOptions} [options]
 * @returns {Settings}
 */
function toSettings(urls, options = {}) {
  checkOptions("options", options, LIMITER_OPTIONS);
  const onFailure = optional(checkString, "onFailure", options.onFailure);
  if (onFailure !== undefined && !POLICIES.includes(onFailure)) {
    throw outOfRange(`onFailure must be one of ${POLICIES.join(", ")}, not ${JSON.stringify(onFailure)}`);
  }
  if (options.instances !== undefined && onFailure !== "local") {
    throw outOfRange('instances needs onFailure: "local"');
  }
  return {
    urls: toUrls(urls),
    timeoutMs: optional(checkDuration, "timeoutMs", options.timeoutMs),
    onFailure,
    instances: optional((name, value) => checkInteger(name, value, 1, MAX_INSTANCES), "instances", options.instances),
    maxMemory: optional(checkInteger, "maxMemory", options.maxMemory),
    caFile: optional(checkPath, "caFile", options.caFile),
    passwordFile: optional(checkPath, "passwordFile", options.passwordFile),
  };
}

/** @param {unknown} urls */
function toUrls(urls) {
  if (urls === undefined) {
    return [];
  }
  if (typeof urls === "string") {
    return [urls];
  }
  if (!Array.isArray(urls)) {
    throw wrongType("the store", "a URL as a string, or an array of them", urls);
  }
  // Counting in the process by mistake would go unnoticed.
  if (urls.length === 0) {
    throw outOfRange("the list of URLs is empty: leave it out to count in this process");
  }
  return Array.from(urls, (url) => checkString("a URL", url));
}

module.exports = { toSettings };
