// Tells when a request's caller has gone.

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { Socket } from "node:net" */

/**
 * What to call when a socket closes. It has one listener however many requests are pipelined on it.
 *
 * @type {WeakMap<Socket, Set<() => void>>}
 */
const pipelined = new WeakMap();

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 */
function isClosed({ socket }, response) {
  // A TCP socket that has been reset loses its peer's address before Node hears of it.
  const isReset = socket.remoteAddress === undefined && socket.localAddress !== undefined;
  return Boolean(response.destroyed || socket.destroyed || isReset);
}

/**
 * Calls `listener` when the response has been sent or its caller has gone, perhaps twice.
 *
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 * @param {() => void} listener
 */
function onClose({ socket }, response, listener) {
  response.once("close", listener);
  if (response.socket !== null) {
    return;
  }
  // A response that waits behind another is not told when the connection closes.
  const listeners = pipelined.get(socket) ?? watchSocket(socket);
  listeners.add(listener);
  response.once("close", () => listeners.delete(listener));
}

/** @param {Socket} socket */
function watchSocket(socket) {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  pipelined.set(socket, listeners);
  socket.once("close", () => {
    for (const listener of listeners) {
      listener();
    }
  });
  return listeners;
}

module.exports = { isClosed, onClose };
