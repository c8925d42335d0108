// Reads what the application's `caller` function gives.

const { isUint8Array } = require("node:util").types;
const { checkString, optional, wrongType } = require("../checks.js");

/** @typedef {{ id?: string | Uint8Array, tier?: string | undefined }} Identity */

/**
 * @param {unknown} caller
 * @returns {Identity}
 */
function toIdentity(caller) {
  if (typeof caller !== "object" || caller === null || !("id" in caller || "tier" in caller)) {
    return withTier(caller, undefined);
  }
  return withTier("id" in caller ? caller.id : undefined, "tier" in caller ? caller.tier : undefined);
}

/**
 * @param {unknown} id
 * @param {unknown} tier
 * @returns {Identity}
 */
function withTier(id, tier) {
  // An empty header names nobody. Taken for an id, it would let one anonymous caller lock the others out.
  const isEmpty = id === "" || (isUint8Array(id) && id.length === 0);
  if (id === undefined || id === null || id === false || isEmpty) {
    return {};
  }
  return { id: toId(id), tier: optional(checkString, "the caller's tier", tier ?? undefined) };
}

/** @param {unknown} id */
function toId(id) {
  if (typeof id === "number" || typeof id === "bigint") {
    return String(id);
  }
  if (typeof id !== "string" && !isUint8Array(id)) {
    throw wrongType("the caller's id", "a string, a number or a Uint8Array", id);
  }
  return id;
}

module.exports = { toIdentity };
