// One request to the service. Its URL is relative, since a proxy may serve the console under a path.

import { session } from "../session.js";
import { sentence } from "../ui/format.js";

const DEFAULT_TIMEOUT_MS = 10_000;

/**
 * @typedef {object} RequestOptions
 * @property {unknown} [json] A body to send as JSON.
 * @property {string | Blob} [body] A body to send as it is.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeoutMs] How long the whole reply may take.
 * @property {string} [token] In place of the session's.
 */

/** The service refused a request, and said why. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(sentence(detail));
    this.status = status;
  }
}

/** No reply came from the service, so it may or may not have acted. */
export class NoAnswer extends Error {}

/**
 * @param {unknown} error
 * @param {number} status
 */
export function hasStatus(error, status) {
  return error instanceof Refusal && error.status === status;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} method
 * @param {string} path What follows `/v1/`.
 * @param {RequestOptions} options
 */
export async function request(method, path, options) {
  const token = options.token ?? session.token ?? "";
  const reply = await exchange(method, path, token, options);
  if (reply.status < 400) {
    return reply;
  }
  if (reply.status === 401 && token === session.token) {
    session.end("The service no longer accepts your token.");
  }
  if (reply.headers.get("content-type")?.startsWith("application/problem+json")) {
    throw new Refusal(reply.status, JSON.parse(reply.text).detail);
  }
  // The service's own errors are all problems, so this one is from a proxy.
  if (reply.status >= 500) {
    throw new NoAnswer(`The rules service does not answer (a proxy says ${reply.status}).`);
  }
  throw new Refusal(reply.status, `a proxy refused the request with ${reply.status}`);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {string} token
 * @param {RequestOptions} options
 */
async function exchange(method, path, token, { json, body, headers, signal, timeoutMs = DEFAULT_TIMEOUT_MS }) {
  const timeout = AbortSignal.timeout(timeoutMs);
  try {
    const response = await fetch(`v1/${path}`, {
      method,
      body: json === undefined ? body : JSON.stringify(json),
      headers: { ...headers, authorization: `Bearer ${utf8Bytes(token)}` },
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    return { status: response.status, headers: response.headers, text: await response.text() };
  } catch {
    throw new NoAnswer("The rules service does not answer.");
  }
}

/**
 * `fetch` takes a header as one character for each byte, and throws on any other text.
 * @param {string} text
 */
function utf8Bytes(text) {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}
