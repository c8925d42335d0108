// Checks the arguments that users pass. Each check gives the value back, or throws an error that names it.

const { fileURLToPath } = require("node:url");
const { isUint8Array } = require("node:util").types;

/** The greatest count, cost or number of units. */
const MAX_AMOUNT = 1e15;
const MAX_DURATION_MS = 400 * 24 * 3600 * 1000;

/**
 * Names only the type, since the value may be a secret.
 *
 * @param {string} name
 * @param {string} expected
 * @param {unknown} value
 */
function wrongType(name, expected, value) {
  const actual = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const error = new TypeError(`${name} must be ${expected}, not ${actual}`);
  return Object.assign(error, { code: "ERR_TOLLGATE_INVALID" });
}

/** @param {string} message */
function outOfRange(message) {
  return Object.assign(new RangeError(message), { code: "ERR_TOLLGATE_INVALID" });
}

/**
 * Refuses what is not an object, and any property that is not known.
 *
 * @param {string} name
 * @param {unknown} value
 * @param {readonly string[]} known
 */
function checkOptions(name, value, known) {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw wrongType(name, "an object", value);
  }
  for (const property of Object.keys(value)) {
    if (!known.includes(property)) {
      const error = new TypeError(`${name} cannot have ${JSON.stringify(property)}, only ${known.join(", ")}`);
      throw Object.assign(error, { code: "ERR_TOLLGATE_INVALID" });
    }
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function checkString(name, value) {
  if (typeof value !== "string") {
    throw wrongType(name, "a string", value);
  }
  return value;
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function checkBytes(name, value) {
  if (typeof value !== "string" && !isUint8Array(value)) {
    throw wrongType(name, "a string or a Uint8Array", value);
  }
  return value;
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function checkPath(name, value) {
  return value instanceof URL ? fileURLToPath(value) : checkString(name, value);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function checkInteger(name, value, min = 0, max = MAX_AMOUNT) {
  if (typeof value !== "number") {
    throw wrongType(name, "a number", value);
  }
  if (!Number.isInteger(value) || value < min || value > max) {
    throw outOfRange(`${name} must be a whole number from ${min} to ${max}, not ${value}`);
  }
  return value;
}

/**
 * Gives whole milliseconds, rounded up.
 *
 * @param {string} name
 * @param {unknown} value
 */
function checkDuration(name, value) {
  if (typeof value !== "number") {
    throw wrongType(name, "a number of milliseconds", value);
  }
  if (Number.isNaN(value) || value < 0 || value > MAX_DURATION_MS) {
    throw outOfRange(`${name} must be from 0 to ${MAX_DURATION_MS} ms (400 days), not ${value}`);
  }
  return Math.ceil(value);
}

/**
 * Also throws the signal's reason if it has been aborted.
 *
 * @param {string} name
 * @param {unknown} value
 */
function checkSignal(name, value) {
  if (!(value instanceof AbortSignal)) {
    throw wrongType(name, "an AbortSignal", value);
  }
  value.throwIfAborted();
  return value;
}

/**
 * Runs a check on a value that may be left out.
 *
 * @template T
 * @param {(name: string, value: unknown) => T} check
 * @param {string} name
 * @param {unknown} value
 */
function optional(check, name, value) {
  return value === undefined ? undefined : check(name, value);
}

module.exports = {
  MAX_AMOUNT,
  MAX_DURATION_MS,
  checkBytes,
  checkDuration,
  checkInteger,
  checkOptions,
  checkPath,
  checkSignal,
  checkString,
  optional,
  outOfRange,
  wrongType,
};
