// Gives the rules a body that a parser has already read.

const querystring = require("node:querystring");
const { isUint8Array } = require("node:util").types;

/** @import { IncomingHttpHeaders } from "node:http" */

/**
 * The bytes of a body with the same fields. If it cannot be sure of those it throws, since a field that
 * went missing could take the request past a rule.
 *
 * @param {IncomingHttpHeaders} headers
 * @param {unknown} body
 * @returns {Uint8Array}
 */
function rebuildBody(headers, body) {
  if (isUint8Array(body)) {
    return body;
  }
  if (typeof body === "string") {
    return Buffer.from(body);
  }
  if (typeof body === "object" && body !== null && !isPlaceholder(headers, body)) {
    const type = headers["content-type"]?.split(";")[0].trim().toLowerCase() ?? "";
    if (/[/+]json$/.test(type)) {
      return Buffer.from(JSON.stringify(body, keepLargeNumbers));
    }
    if (type === "application/x-www-form-urlencoded" && isFlat(body)) {
      return Buffer.from(querystring.stringify(body));
    }
  }
  const error = new Error(
    "a rate limit reads this request's body, but something else has read it: put the limit before the body parser",
  );
  throw Object.assign(error, { code: "ERR_TOLLGATE_BODY_READ" });
}

/**
 * Express 4's parsers set an empty object even when they skip a body.
 *
 * @param {IncomingHttpHeaders} headers
 * @param {object} body
 */
function isPlaceholder(headers, body) {
  return Object.keys(body).length === 0 && headers["content-length"] !== String("{}".length);
}

/**
 * A nested field has lost the name that it was sent under.
 *
 * @param {object} form
 * @returns {form is Record<string, string | string[]>}
 */
function isFlat(form) {
  const values = Object.values(form).flat();
  return values.every((value) => typeof value === "string");
}

/**
 * `1e999` is parsed as infinity, which would be written as `null`.
 *
 * @param {string} _key
 * @param {unknown} value
 */
function keepLargeNumbers(_key, value) {
  if (typeof value === "bigint") {
    return String(value);
  }
  return value === Number.POSITIVE_INFINITY ? Number.MAX_VALUE : value;
}

module.exports = { rebuildBody };
