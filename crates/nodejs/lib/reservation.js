// An allowed hit that is not finished yet.

const { setTimeout: sleep } = require("node:timers/promises");
const { calls, run } = require("./calls.js");
const { finishAtExit } = require("./exit.js");
const { toTrueCosts } = require("./requests.js");

/** @import { Reservation as NativeReservation } from "./addon.js" */
/** @import * as Api from "../types/index.js" */

/** Node runs a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** @implements {Api.Reservation} */
class Reservation {
  #native;
  #forgetAtExit;

  /**
   * @param {NativeReservation} native
   * @param {Api.FullDecision} decision
   */
  constructor(native, decision) {
    this.#native = native;
    this.#forgetAtExit = finishAtExit(native);
    this.id = native.id();
    this.decision = decision;
  }

  /** @type {Api.Reservation["settle"]} */
  async settle(trueCosts, options) {
    const call = this.#native.settle(calls, toTrueCosts(trueCosts, options));
    this.#forgetAtExit();
    return run(call);
  }

  async cancel() {
    this.#forgetAtExit();
    return run(this.#native.cancel(calls));
  }

  async renew() {
    return run(this.#native.renew(calls));
  }

  async [Symbol.asyncDispose]() {
    try {
      await this.settle();
    } catch (error) {
      // The work is done, and a failure here must not hide its result. After an outage the limiter tries again.
      const { code, message } = /** @type {NodeJS.ErrnoException} */ (error);
      if (code !== "ERR_TOLLGATE_UNAVAILABLE") {
        process.emitWarning(`a reservation could not be settled: ${message}`, "TollgateWarning");
      }
    }
  }
}

/**
 * Waits out any hold. If the signal is aborted by then, everything is given back.
 *
 * @param {Reservation} reservation
 * @param {number} holdMs
 * @param {AbortSignal | undefined} signal
 */
async function sleepOrCancel(reservation, holdMs, signal) {
  try {
    signal?.throwIfAborted();
    for (let leftMs = holdMs; leftMs > 0; leftMs -= MAX_TIMER_MS) {
      await sleep(Math.min(leftMs, MAX_TIMER_MS), undefined, { signal });
    }
  } catch {
    // After an outage the limiter tries again.
    reservation.cancel().catch(() => {});
    throw signal?.reason;
  }
}

module.exports = { Reservation, sleepOrCancel };
