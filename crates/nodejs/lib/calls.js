// Turns native calls into promises. Each thread that loads the package has its own calls.

const { addAbortListener } = require("node:events");
const { MessageChannel } = require("node:worker_threads");
const { native } = require("./native.js");
const { MAX_ROWS, decisionAt, idAt, isDecisionAt, rows } = require("./rows.js");

/** @import { Started } from "./addon.js" */
/** @typedef {{ resolve(value: unknown): void, reject(error: unknown): void, signal: AbortSignal | undefined }} Pending */

const FINISHED = 0;

const calls = new native.Calls(rows, deliver);

/** @type {Map<number, Pending>} */
const pending = new Map();

/**
 * A signal has one listener however many calls it can abort, since Node warns of more than ten.
 *
 * @type {WeakMap<AbortSignal, { ids: Set<number>, listener: Disposable }>}
 */
const watched = new WeakMap();

// Its port keeps the process alive while any call is pending. A timer would not, under a test's fake timers.
const keepAlive = new MessageChannel();

/**
 * Gives or throws the result of a call that has already finished, and otherwise gives a promise of it.
 *
 * @template T
 * @param {Started<T>} id
 * @param {AbortSignal} [signal] Drops the call, and rejects with the signal's reason.
 * @returns {T | Promise<T>}
 */
function run(id, signal) {
  if (id === FINISHED) {
    return /** @type {T} */ (resultAt(0));
  }
  return new Promise((resolve, reject) => {
    if (pending.size === 0) {
      keepAlive.port1.ref();
    }
    pending.set(id, { resolve, reject, signal });
    if (signal !== undefined) {
      watch(signal, id);
    }
  });
}

function deliver() {
  let count = MAX_ROWS;
  while (count === MAX_ROWS) {
    count = calls.takeBatch();
    for (let row = 0; row < count; row++) {
      deliverRow(row);
    }
  }
}

/** @param {number} row */
function deliverRow(row) {
  const call = remove(idAt(row));
  if (call === undefined) {
    // It was aborted just as it finished.
    if (!isDecisionAt(row)) {
      calls.discardValue();
    }
    return;
  }
  try {
    call.resolve(resultAt(row));
  } catch (error) {
    call.reject(error);
  }
}

/** @param {number} row */
function resultAt(row) {
  return isDecisionAt(row) ? decisionAt(row) : native.nextValue(calls);
}

/** @param {number} id */
function remove(id) {
  const call = pending.get(id);
  pending.delete(id);
  if (pending.size === 0) {
    keepAlive.port1.unref();
  }
  if (call?.signal !== undefined) {
    unwatch(call.signal, id);
  }
  return call;
}

/**
 * @param {AbortSignal} signal
 * @param {number} id
 */
function watch(signal, id) {
  const known = watched.get(signal);
  if (known !== undefined) {
    known.ids.add(id);
    return;
  }
  const ids = new Set([id]);
  const listener = addAbortListener(signal, () => {
    for (const id of ids) {
      calls.abort(id);
      remove(id)?.reject(signal.reason);
    }
  });
  watched.set(signal, { ids, listener });
}

/**
 * @param {AbortSignal} signal
 * @param {number} id
 */
function unwatch(signal, id) {
  const known = watched.get(signal);
  known?.ids.delete(id);
  if (known?.ids.size === 0) {
    known.listener[Symbol.dispose]();
    watched.delete(signal);
  }
}

module.exports = { calls, run };
