// The limiter. Its methods are described in types/index.d.ts.

const { calls, run } = require("./calls.js");
const {
  MAX_AMOUNT,
  MAX_DURATION_MS,
  checkBytes,
  checkDuration,
  checkInteger,
  checkOptions,
  checkSignal,
  checkString,
  optional,
  wrongType,
} = require("./checks.js");
const { RateLimitError } = require("./errors.js");
const { finishAtExit } = require("./exit.js");
const { native } = require("./native.js");
const { PreparedRequests, REQUEST_OPTIONS, toRequest, toTrueCosts } = require("./requests.js");
const { Reservation, sleepOrCancel } = require("./reservation.js");
const { toSettings } = require("./settings.js");

/** @import { Limiter as NativeLimiter } from "./addon.js" */
/** @import * as Api from "../types/index.js" */
/** @typedef {{ native: NativeLimiter, onFailure: string | undefined, instances: number | undefined }} Internals */
/** @typedef {(reservation: Api.Reservation) => unknown} Work */

// As src/limiter.rs numbers them.
const HIT = 0;
const PEEK = 1;
const CHARGE = 2;
const REFUND = 3;

const WAIT_OPTIONS = [...REQUEST_OPTIONS, "patienceMs", "signal"];

/**
 * What the stores and the middleware need of a limiter, and users do not see.
 *
 * @type {WeakMap<object, Internals>}
 */
const internals = new WeakMap();

/** @implements {Api.Limiter} */
class Limiter {
  #native;
  #requests;

  /**
   * @param {string | readonly string[] | Api.LimiterOptions} [urls]
   * @param {Api.LimiterOptions} [options]
   */
  constructor(urls, options) {
    const settings =
      options === undefined && isPlainObject(urls) ? toSettings(undefined, urls) : toSettings(urls, options);
    this.#native = new native.Limiter(calls, settings);
    this.#requests = new PreparedRequests(this.#native);
    internals.set(this, { native: this.#native, onFailure: settings.onFailure, instances: settings.instances });
    finishAtExit(this.#native);
  }

  /** @type {Api.Limiter["hit"]} */
  hit(key, limits, options) {
    return this.#decide(HIT, key, limits, options);
  }

  /** @type {Api.Limiter["peek"]} */
  peek(key, limits, options) {
    return this.#decide(PEEK, key, limits, options);
  }

  /** @type {Api.Limiter["charge"]} */
  charge(key, limits, options) {
    return this.#decide(CHARGE, key, limits, options);
  }

  /** @type {Api.Limiter["refund"]} */
  refund(key, limits, options) {
    return this.#decide(REFUND, key, limits, options);
  }

  /** @type {Api.Limiter["hitAll"]} */
  async hitAll(key, limits, options) {
    return run(this.#native.hitAll(checkKey(key), toRequest(limits, options)));
  }

  /** @type {Api.Limiter["peekAll"]} */
  async peekAll(key, limits, options) {
    return run(this.#native.peekAll(checkKey(key), toRequest(limits, options)));
  }

  /** @type {Api.Limiter["untilAllowed"]} */
  async untilAllowed(key, limits, options = {}) {
    const request = toRequest(limits, options, WAIT_OPTIONS);
    const patienceMs = optional(checkPatience, "patienceMs", options.patienceMs) ?? MAX_DURATION_MS;
    const signal = optional(checkSignal, "signal", options.signal);
    const decision = await run(this.#native.untilAllowed(checkKey(key), request, patienceMs), signal);
    if (!decision.allowed) {
      throw new RateLimitError(decision);
    }
    return decision;
  }

  /** @type {Api.Limiter["reserve"]} */
  async reserve(key, limits, options = {}) {
    const request = toRequest(limits, options, WAIT_OPTIONS);
    const patienceMs = optional(checkPatience, "patienceMs", options.patienceMs);
    const signal = optional(checkSignal, "signal", options.signal);
    const held = await run(this.#native.reserve(checkKey(key), request, patienceMs), signal);
    const decision = held.decision();
    if (!decision.allowed) {
      throw new RateLimitError(decision);
    }
    const reservation = new Reservation(held, { ...decision, holdMs: 0 });
    await sleepOrCancel(reservation, decision.holdMs, signal);
    return reservation;
  }

  /**
   * @param {Api.Key} key
   * @param {Api.Limits} limits
   * @param {Api.WaitOptions | Work | undefined} options
   * @param {Work} [work]
   * @returns {Promise<unknown>}
   */
  async withReservation(key, limits, options, work) {
    if (typeof options === "function") {
      if (work !== undefined) {
        throw wrongType("the last argument", "the work, after any options", work);
      }
      return this.withReservation(key, limits, undefined, options);
    }
    if (typeof work !== "function") {
      throw wrongType("the work", "a function", work);
    }
    const reservation = await this.reserve(key, limits, options);
    try {
      return await work(reservation);
    } finally {
      await reservation[Symbol.asyncDispose]();
    }
  }

  /** @type {Api.Limiter["settle"]} */
  async settle(key, id, trueCosts, options) {
    return run(this.#native.settle(checkKey(key), checkBytes("id", id), toTrueCosts(trueCosts, options)));
  }

  /** @type {Api.Limiter["cancel"]} */
  async cancel(key, id) {
    return run(this.#native.cancel(checkKey(key), checkBytes("id", id)));
  }

  /** @type {Api.Limiter["renew"]} */
  async renew(key, id, durationMs) {
    return run(this.#native.renew(checkKey(key), checkBytes("id", id), checkDuration("durationMs", durationMs)));
  }

  /** @type {Api.Limiter["increment"]} */
  async increment(key, amount = 1, options = {}) {
    checkInteger("amount", amount, -MAX_AMOUNT);
    checkOptions("options", options, ["expiresInMs"]);
    const expiresInMs = optional(checkDuration, "expiresInMs", options.expiresInMs);
    return run(this.#native.increment(checkKey(key), amount, expiresInMs));
  }

  /** @type {Api.Limiter["count"]} */
  async count(key) {
    return run(this.#native.count(checkKey(key)));
  }

  /** @type {Api.Limiter["expire"]} */
  async expire(key, durationMs) {
    return run(this.#native.expire(checkKey(key), checkDuration("durationMs", durationMs)));
  }

  /** @type {Api.Limiter["ban"]} */
  async ban(key, durationMs) {
    return run(this.#native.ban(checkKey(key), checkDuration("durationMs", durationMs)));
  }

  /** @type {Api.Limiter["unban"]} */
  async unban(key) {
    return run(this.#native.unban(checkKey(key)));
  }

  /** @type {Api.Limiter["reset"]} */
  async reset(key, options = {}) {
    checkOptions("options", options, ["name"]);
    return run(this.#native.reset(checkKey(key), optional(checkString, "name", options.name)));
  }

  /** @type {Api.Limiter["delete"]} */
  async delete(key) {
    return run(this.#native.delete(checkKey(key)));
  }

  /** @type {Api.Limiter["deletePrefixed"]} */
  async deletePrefixed(prefix) {
    return run(this.#native.deletePrefixed(checkBytes("the prefix", prefix)));
  }

  /** @type {Api.Limiter["inspect"]} */
  async inspect(key) {
    return run(this.#native.inspect(checkKey(key)));
  }

  async nodeReports() {
    return run(this.#native.nodeReports());
  }

  async flush() {
    await run(this.#native.flush());
  }

  /**
   * It is not `async`, which would wrap each call's promise in a second one.
   *
   * @param {number} operation
   * @param {Api.Key} key
   * @param {Api.Limits} limits
   * @param {Api.RequestOptions | undefined} options
   * @returns {Promise<Api.Decision>}
   */
  #decide(operation, key, limits, options) {
    try {
      return Promise.resolve(
        run(this.#native.decide(operation, checkKey(key), this.#requests.slotOf(limits, options))),
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }
}

/** @param {unknown} key */
function checkKey(key) {
  return checkBytes("the key", key);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function checkPatience(name, value) {
  return value === Number.POSITIVE_INFINITY ? MAX_DURATION_MS : checkDuration(name, value);
}

/**
 * A `URL`, or another library's client, is not options.
 *
 * @param {unknown} value
 * @returns {value is Api.LimiterOptions}
 */
function isPlainObject(value) {
  return typeof value === "object" && value?.constructor?.name === "Object";
}

/**
 * The limiter that a `store` option names.
 *
 * @param {Api.StoreOption | undefined} store
 * @param {Api.LimiterOptions} [options] For a limiter that is made here.
 * @returns {Limiter}
 */
function toLimiter(store, options = {}) {
  if (store instanceof Limiter) {
    return store;
  }
  if (store !== undefined && typeof store !== "string" && !Array.isArray(store)) {
    throw wrongType("store", "a URL as a string, an array of them, or a Limiter", store);
  }
  return new Limiter(store, options);
}

/** @param {Api.Limiter} limiter */
function nativeOf(limiter) {
  return /** @type {Internals} */ (internals.get(limiter)).native;
}

/** @param {Api.Limiter} limiter */
function policyOf(limiter) {
  const { onFailure = "open", instances = 1 } = /** @type {Internals} */ (internals.get(limiter));
  return { onFailure, instances };
}

module.exports = { Limiter, nativeOf, policyOf, toLimiter };
