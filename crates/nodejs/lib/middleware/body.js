// Shows a request's body to the rules, and leaves it for the application's parser.

const { addAbortListener } = require("node:events");
const { rebuildBody } = require("./parsed-body.js");

/** @import { IncomingMessage } from "node:http" */
/** @import { Exchange } from "./addon.js" */

/**
 * The streams whose bytes have been put back, and that nothing has read since. Another limit can read those too.
 *
 * @type {WeakSet<IncomingMessage>}
 */
const putBack = new WeakSet();

/**
 * @param {Exchange} exchange
 * @param {IncomingMessage} stream
 * @param {unknown} parsedBody What a parser has left on the request, if one has run.
 * @param {AbortSignal} signal Rejects with its reason.
 */
async function showBody(exchange, stream, parsedBody, signal) {
  const hasLostBytes = stream.readableDidRead && !putBack.has(stream);
  if (stream.readableEnded && !hasLostBytes) {
    // The body was empty.
    return;
  }
  if (hasLostBytes || stream.readableFlowing || stream.readableEncoding) {
    exchange.pushBody(rebuildBody(stream.headers, parsedBody));
    return;
  }
  await peekBody(exchange, stream, signal);
}

/**
 * Reads until the exchange has enough, and then puts it all back. The stream must not emit `end` meanwhile,
 * since it could not be read again. It does that only when it is asked for more than it has.
 *
 * @param {Exchange} exchange
 * @param {IncomingMessage} stream
 * @param {AbortSignal} signal
 */
async function peekBody(exchange, stream, signal) {
  const pieces = new Pieces();
  const readAvailable = () => {
    if (stream.readableLength > 0) {
      const piece = stream.read(stream.readableLength);
      pieces.add(piece);
      if (!exchange.pushBody(piece)) {
        return true;
      }
    }
    return hasArrived(stream);
  };
  if (!readAvailable()) {
    const isInTime = await readUntil(readAvailable, stream, exchange.bodyTimeoutMs(), signal);
    if (!isInTime) {
      exchange.timeOutBody();
    }
  }
  stream.unshift(pieces.join());
  watchForReader(stream);
}

/**
 * Calls `read` as data arrives, until it gives true. It gives false if that takes too long.
 *
 * @param {() => boolean} read
 * @param {IncomingMessage} stream
 * @param {number} timeoutMs
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>}
 */
function readUntil(read, stream, timeoutMs, signal) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => stop(resolve, false), timeoutMs);
    const abortListener = addAbortListener(signal, () => stop(reject, signal.reason));
    const onReadable = () => {
      if (read()) {
        stop(resolve, true);
      }
    };
    /** @param {Error} error */
    const onError = (error) => stop(reject, error);
    /** @type {<T>(settle: (value: T) => void, value: T) => void} */
    const stop = (settle, value) => {
      clearTimeout(timer);
      abortListener[Symbol.dispose]();
      stream.off("readable", onReadable).off("error", onError);
      settle(value);
    };
    // Otherwise the listener would start a read on the next tick, which would end an empty body.
    stream.read(0);
    stream.on("readable", onReadable).on("error", onError);
  });
}

/**
 * Whether the whole body is in the stream. The public `complete` says so only for HTTP/1.
 *
 * @param {IncomingMessage & { _readableState?: { ended: boolean } }} stream
 */
function hasArrived(stream) {
  return stream._readableState?.ended ?? stream.complete;
}

/**
 * A listener for `data` would start the flow, so this watches `read`, which every way of reading calls.
 *
 * @param {IncomingMessage} stream
 */
function watchForReader(stream) {
  const read = stream.read;
  putBack.add(stream);
  stream.read = (size) => {
    if (size !== 0) {
      putBack.delete(stream);
      stream.read = read;
    }
    return read.call(stream, size);
  };
}

/** A body may come a byte at a time, and a buffer for each would take a hundred times its size. */
class Pieces {
  #bytes = Buffer.alloc(0);
  #length = 0;

  /** @param {Buffer} piece */
  add(piece) {
    const length = this.#length + piece.length;
    if (length > this.#bytes.length) {
      this.#bytes = Buffer.concat([this.#bytes], Math.max(length, 2 * this.#length));
    }
    piece.copy(this.#bytes, this.#length);
    this.#length = length;
  }

  join() {
    return this.#bytes.subarray(0, this.#length);
  }
}

module.exports = { showBody };
