// Sends what is still owed to the nodes when the process, or a worker thread, exits.

const { emitWarningsAtExit } = require("./warnings.js");

/** @typedef {{ finish(timeoutMs: number): void }} Finishable */

/** For everything together, so that a frozen node delays an exit by no more. */
const EXIT_TIMEOUT_MS = 1000;

/** @type {Set<WeakRef<Finishable>>} */
const unfinished = new Set();

/** @type {Set<Finishable>} */
const kept = new Set();

/** @type {FinalizationRegistry<WeakRef<Finishable>>} */
const collected = new FinalizationRegistry((reference) => unfinished.delete(reference));

/**
 * Calls `finish` at exit, newest first, so a reservation is settled before its limiter is flushed.
 * It does not keep the object alive.
 *
 * @param {Finishable} object
 * @returns {() => void} Undoes this.
 */
function finishAtExit(object) {
  const reference = new WeakRef(object);
  unfinished.add(reference);
  collected.register(object, reference);
  return () => unfinished.delete(reference);
}

/**
 * Saves from garbage collection an object that would take unsent hits with it.
 *
 * @param {Finishable} object
 */
function keepUntilExit(object) {
  kept.add(object);
}

process.on("exit", () => {
  const deadline = performance.now() + EXIT_TIMEOUT_MS;
  for (const reference of [...unfinished].reverse()) {
    reference.deref()?.finish(Math.max(0, Math.ceil(deadline - performance.now())));
  }
  emitWarningsAtExit();
});

module.exports = { finishAtExit, keepUntilExit };
