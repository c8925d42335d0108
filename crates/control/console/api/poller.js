// Keeps one reply of the service up to date, for as long as its view is open.

import { messageOf } from "./request.js";

const DEFAULT_INTERVAL_MS = 2000;

const refreshes = new EventTarget();

/** Makes every poller ask again now. */
export function refreshAll() {
  refreshes.dispatchEvent(new Event("refresh"));
}

// A hidden tab does not poll.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) {
    refreshAll();
  }
});

/**
 * It has one request at a time, so a late reply never replaces a newer one. It retries after an error.
 * @template T
 */
export class Poller {
  /** @type {T | undefined} The last reply. An error does not clear it. */
  value;
  /** @type {string | undefined} Why the last request failed. */
  error;
  updatedAt = 0;
  /** Whether `value` answers an earlier question, such as the last search. */
  isSuperseded = false;

  #load;
  #lifetime;
  #intervalMs;
  /** @type {(() => void)[]} */
  #listeners = [];
  #attempt = new AbortController();
  #timer = 0;

  /**
   * @param {(signal: AbortSignal) => Promise<T>} load
   * @param {AbortSignal} lifetime
   */
  constructor(load, lifetime, intervalMs = DEFAULT_INTERVAL_MS) {
    this.#load = load;
    this.#lifetime = lifetime;
    this.#intervalMs = intervalMs;
    refreshes.addEventListener("refresh", () => this.#poll(), { signal: lifetime });
    lifetime.addEventListener("abort", () => this.#cancel());
    this.#poll();
  }

  /** @param {() => void} listener It is called now, and after each change. */
  subscribe(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** Call this when `load` would now ask for something else. */
  restart() {
    this.isSuperseded = true;
    this.#notify();
    this.#poll();
  }

  #cancel() {
    this.#attempt.abort();
    clearTimeout(this.#timer);
  }

  async #poll() {
    this.#cancel();
    if (this.#lifetime.aborted) {
      return;
    }
    this.#attempt = new AbortController();
    const { signal } = this.#attempt;
    const [result] = await Promise.allSettled([this.#load(signal)]);
    if (signal.aborted) {
      return;
    }
    this.#record(result);
    if (!document.hidden) {
      this.#timer = setTimeout(() => this.#poll(), this.#intervalMs);
    }
    this.#notify();
  }

  /** @param {PromiseSettledResult<T>} result */
  #record(result) {
    if (result.status === "fulfilled") {
      this.value = result.value;
      this.error = undefined;
      this.updatedAt = Date.now();
    } else {
      this.error = messageOf(result.reason);
      if (this.isSuperseded) {
        this.value = undefined;
      }
    }
    this.isSuperseded = false;
  }

  #notify() {
    for (const listener of this.#listeners) {
      listener();
    }
  }
}
