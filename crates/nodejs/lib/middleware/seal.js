// Makes a response that waits for the store look as if its head had been sent.

/** @import { ServerResponse } from "node:http" */

/**
 * Frameworks read these properties to decide whether to answer, so without this they would answer twice.
 *
 * @param {ServerResponse} response
 * @param {() => boolean} hasEnded
 * @returns {() => void} Undoes this.
 */
function seal(response, hasEnded) {
  const { statusCode } = response;
  const refuse = { value: refuseChange, writable: true };
  const overrides = {
    headersSent: { value: true },
    writableEnded: { get: hasEnded },
    setHeader: refuse,
    appendHeader: refuse,
    removeHeader: refuse,
  };
  /** @type {Map<string, PropertyDescriptor | undefined>} */
  const originals = new Map();
  for (const [name, descriptor] of Object.entries(overrides)) {
    originals.set(name, Object.getOwnPropertyDescriptor(response, name));
    Object.defineProperty(response, name, { ...descriptor, configurable: true });
  }
  return () => {
    for (const [name, descriptor] of originals) {
      if (descriptor === undefined) {
        Reflect.deleteProperty(response, name);
      } else {
        Object.defineProperty(response, name, descriptor);
      }
    }
    response.statusCode = statusCode;
  };
}

function refuseChange() {
  const error = new Error("Cannot change headers after they are sent to the client");
  throw Object.assign(error, { code: "ERR_HTTP_HEADERS_SENT" });
}

module.exports = { seal };
