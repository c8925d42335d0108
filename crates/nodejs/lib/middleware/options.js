// Checks a middleware's options, and turns them into a source of rules for the native library.

const { checkInteger, checkOptions, checkPath, checkString, optional, outOfRange, wrongType } = require("../checks.js");

/** @import { LimitOptions, MiddlewareOptions, RulesOptions } from "../../types/middleware.js" */
/** @import { LimitRule, RulesSource, ServiceSettings } from "./addon.js" */

const COMMON_OPTIONS = ["rules", "limit", "store", "caller"];
const SERVICE_OPTIONS = ["rulesToken", "rulesTokenFile", "rulesCache", "rulesCaFile", "gatewayName", "trafficReports"];
const LIMIT_OPTIONS = ["name", "by", "cost", "trustedProxies"];

/**
 * @param {MiddlewareOptions<never>} options
 * @returns {RulesSource}
 */
function toRulesSource(options) {
  checkOptions("options", options, [...COMMON_OPTIONS, ...LIMIT_OPTIONS, ...SERVICE_OPTIONS]);
  if (options.caller !== undefined && typeof options.caller !== "function") {
    throw wrongType("caller", "a function", options.caller);
  }
  if ((options.rules === undefined) === (options.limit === undefined)) {
    throw outOfRange('options must have either rules, such as "rules.toml", or limit, such as "100/min"');
  }
  const isService = /^https?:\/\//i.test(String(options.rules));
  if (!isService) {
    refuseAny(options, SERVICE_OPTIONS, "rules to be the URL of the rules service");
  }
  if (options.limit !== undefined) {
    return { limit: toLimitRule(options) };
  }
  refuseAny(options, LIMIT_OPTIONS, "limit: with rules, it belongs in the rules");
  return isService ? { service: toServiceSettings(options) } : { file: checkPath("rules", options.rules) };
}

/**
 * @param {object} options
 * @param {string[]} names
 * @param {string} need
 */
function refuseAny(options, names, need) {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && names.includes(name)) {
      throw outOfRange(`${name} needs ${need}`);
    }
  }
}

/**
 * @param {LimitOptions<never>} options
 * @returns {LimitRule}
 */
function toLimitRule(options) {
  return {
    limits: checkStrings("limit", options.limit),
    name: optional(checkString, "name", options.name),
    by: optional(checkStrings, "by", options.by),
    cost: optional(checkInteger, "cost", options.cost),
    trustedProxies: optional(checkStrings, "trustedProxies", options.trustedProxies) ?? [],
  };
}

/**
 * @param {RulesOptions<never>} options
 * @returns {ServiceSettings}
 */
function toServiceSettings(options) {
  const { trafficReports = true } = options;
  if (typeof trafficReports !== "boolean") {
    throw wrongType("trafficReports", "a boolean", trafficReports);
  }
  return {
    url: String(options.rules),
    token: optional(checkString, "rulesToken", options.rulesToken),
    tokenFile: optional(checkPath, "rulesTokenFile", options.rulesTokenFile),
    cacheFile: optional(checkPath, "rulesCache", options.rulesCache),
    caFile: optional(checkPath, "rulesCaFile", options.rulesCaFile),
    name: optional(checkString, "gatewayName", options.gatewayName),
    trafficReports,
  };
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function checkStrings(name, value) {
  if (typeof value === "string") {
    return [value];
  }
  if (!Array.isArray(value)) {
    throw wrongType(name, "a string or an array of them", value);
  }
  return Array.from(value, (item) => checkString(`each item of ${name}`, item));
}

module.exports = { toRulesSource };
