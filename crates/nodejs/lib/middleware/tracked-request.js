// One request's way through the middlewares that admit it, until it is settled.

const { run } = require("../calls.js");
const { MAX_AMOUNT, checkString, optional, outOfRange, wrongType } = require("../checks.js");
const { onClose } = require("./connection.js");
const { changeResponse, toList } = require("./headers.js");
const { ResponseTap } = require("./response-tap.js");

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { Limiter } from "../../types/index.js" */
/** @import { Exchange, Gate, HeaderList, ResponsePlan } from "./addon.js" */
/** @import { Identity } from "./caller.js" */
/** @import { Step, Watcher } from "./response-tap.js" */

/**
 * A middleware that has admitted the request.
 *
 * @typedef {object} Entry
 * @property {Gate} gate
 * @property {Exchange} exchange
 * @property {Limiter} limiter
 * @property {Identity} identity
 * @property {boolean} hasEstimate Whether it is a limit in code that has a `cost`.
 */

/**
 * Nothing says when a handler whose caller has gone is done. It is taken to be, once it has begun its response
 * and then been silent for this long.
 */
const SILENCE_MS = 1000;

/** One reason serves every request, since a stack trace is slow to make. */
const CLOSED = new Error("the response has been closed");

/** @type {WeakMap<object, TrackedRequest>} */
const trackedRequests = new WeakMap();

/** @implements {Watcher} */
class TrackedRequest {
  #request;
  #response;
  #isClosed = false;
  /** @type {AbortController | undefined} */
  #closing;
  /**
   * The innermost is first, since it sees the response first.
   *
   * @type {Entry[]}
   */
  #entries = [];
  /**
   * Those that need the response's body.
   *
   * @type {Exchange[]}
   */
  #watching = [];
  /** @type {InstanceType<typeof ResponseTap> | undefined} */
  #tap;
  #isCallerGone = false;
  /** @type {NodeJS.Timeout | undefined} */
  #silence;

  /**
   * @param {IncomingMessage} request
   * @param {ServerResponse} response
   */
  constructor(request, response) {
    this.#request = request;
    this.#response = response;
    onClose(request, response, () => this.#onClose());
  }

  /** Whether there is nobody left to answer: the caller has gone, or other middleware has answered it. */
  get isClosed() {
    return this.#isClosed;
  }

  /** It is aborted when that becomes so. */
  get signal() {
    this.#closing ??= new AbortController();
    return this.#closing.signal;
  }

  /** @returns {Entry | undefined} */
  innermost() {
    return this.#entries[0];
  }

  /** @param {Gate} gate */
  hasPassed(gate) {
    return this.#entries.some((entry) => entry.gate === gate);
  }

  /** @param {Entry} entry */
  add(entry) {
    this.#entries.unshift(entry);
    this.#tap ??= new ResponseTap(this.#response, this);
  }

  /** Node drains a body that nothing has read, to reach the next request. It does not once a rule has read some. */
  discardUnreadBody() {
    this.#response.once("finish", () => {
      if (this.#request.readableFlowing === null) {
        this.#request.resume();
      }
    });
  }

  /**
   * @param {number} cost
   * @param {string | undefined} rule
   */
  setCost(cost, rule) {
    const expecting = this.#entries.filter(
      ({ exchange, hasEstimate }) => exchange.expectsCost(rule) || (rule === undefined && hasEstimate),
    );
    for (const { exchange } of expecting.length > 0 ? expecting : this.#entries.slice(0, 1)) {
      exchange.setCost(cost, rule);
    }
    this.#closeAfterSilence();
  }

  /** @returns {Step[]} */
  onHead() {
    this.#closeAfterSilence();
    return this.#entries.map((entry) => () => this.#respond(entry.exchange));
  }

  /**
   * @param {string | Uint8Array} chunk
   * @param {BufferEncoding} encoding
   */
  onData(chunk, encoding) {
    this.#closeAfterSilence();
    if (this.#watching.length === 0) {
      return undefined;
    }
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk;
    return this.#finish(this.#watching.filter((exchange) => exchange.readData(bytes)));
  }

  /** @param {HeaderList} trailers */
  onEnd(trailers) {
    if (this.#isCallerGone) {
      // The handler may have stopped early, so the response does not count as whole.
      this.#close();
      return undefined;
    }
    for (const exchange of this.#watching) {
      exchange.readTrailers(trailers);
    }
    return this.#finish(this.#watching);
  }

  /**
   * @param {Exchange} exchange
   * @returns {ReturnType<Step>}
   */
  #respond(exchange) {
    const response = this.#response;
    /** @param {ResponsePlan} plan */
    const follow = ({ changes, isWatched }) => {
      changeResponse(response, changes);
      if (isWatched) {
        this.#watching.push(exchange);
      }
    };
    const plan = run(exchange.respond(response.statusCode, toList(response.getHeaders())));
    return plan instanceof Promise ? plan.then((value) => () => follow(value)) : follow(plan);
  }

  /** @param {Exchange[]} exchanges */
  #finish(exchanges) {
    this.#watching = this.#watching.filter((exchange) => !exchanges.includes(exchange));
    const results = exchanges.map((exchange) => run(exchange.finish()));
    return results.some((result) => result instanceof Promise) ? Promise.all(results).then(() => undefined) : undefined;
  }

  #onClose() {
    this.#isClosed = true;
    this.#closing?.abort(CLOSED);
    if (this.#response.writableFinished) {
      this.#close();
      return;
    }
    this.#isCallerGone = true;
    for (const { exchange } of this.#entries) {
      exchange.callerLeft();
    }
    if (this.#response.headersSent) {
      this.#closeAfterSilence();
    }
  }

  #closeAfterSilence() {
    if (this.#isCallerGone) {
      this.#silence = this.#silence?.refresh() ?? setTimeout(() => this.#close(), SILENCE_MS).unref();
    }
  }

  #close() {
    clearTimeout(this.#silence);
    for (const { exchange } of this.#entries) {
      exchange.close();
    }
  }
}

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 */
function track(request, response) {
  let tracked = trackedRequests.get(request);
  if (tracked === undefined) {
    tracked = new TrackedRequest(request, response);
    trackedRequests.set(request, tracked);
  }
  return tracked;
}

/**
 * It does nothing for a request that no middleware has seen, so a handler also works without one.
 *
 * @param {unknown} request
 * @param {unknown} cost
 * @param {unknown} rule
 */
function reportCost(request, cost, rule) {
  if (typeof request !== "object" || request === null || !("headers" in request)) {
    throw wrongType("the first argument", "the handler's request", request);
  }
  if (typeof cost !== "number") {
    throw wrongType("cost", "a number", cost);
  }
  if (Number.isNaN(cost) || cost < 0) {
    throw outOfRange(`cost must be 0 or more, not ${cost}`);
  }
  const name = optional(checkString, "rule", rule);
  trackedRequests.get(request)?.setCost(Math.min(Math.ceil(cost), MAX_AMOUNT), name);
}

module.exports = { track, reportCost };
