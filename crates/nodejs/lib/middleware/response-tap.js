// Shows a response to a watcher as it is written, and lets the watcher delay its head and its last bytes.
//
// Node's methods for writing cannot wait. So each call becomes steps, which run at once unless an earlier step is
// waiting for the store. To the application, a response that waits looks as if it had been written.

const { getDefaultHighWaterMark } = require("node:stream");
const { isUint8Array } = require("node:util").types;
const { setHeadHeaders, toList } = require("./headers.js");
const { seal } = require("./seal.js");

/** @import { OutgoingHttpHeaders, ServerResponse } from "node:http" */
/** @import { HeaderList } from "./addon.js" */

/** @typedef {() => Promise<Step | undefined> | void} Step The rest wait for its promise, which may give one more. */

/**
 * @typedef {object} Watcher
 * @property {() => Step[]} onHead They may change the headers.
 * @property {(chunk: string | Uint8Array, encoding: BufferEncoding) => ReturnType<Step>} onData
 * @property {(trailers: HeaderList) => ReturnType<Step>} onEnd
 */

/** @typedef {"writeHead" | "flushHeaders" | "write" | "addTrailers" | "end"} Method */

class ResponseTap {
  #response;
  #watcher;
  /** @type {Record<Method, Function>} */
  #inner;
  /** @type {Step[]} */
  #steps = [];
  #isBusy = false;
  #isWaiting = false;
  #hasHead;
  #isHeadImplicit = false;
  #hasEnded = false;
  #hasPassedEnd = false;
  /** @type {HeaderList} */
  #trailers = [];
  #queuedBytes = 0;
  /** What the last write that was passed on returned. */
  #hasRoom = true;
  #owesDrain = false;

  /**
   * @param {ServerResponse} response
   * @param {Watcher} watcher
   */
  constructor(response, watcher) {
    const { writeHead, flushHeaders, write, addTrailers, end } = response;
    this.#response = response;
    this.#watcher = watcher;
    this.#inner = { writeHead, flushHeaders, write, addTrailers, end };
    this.#hasHead = response.headersSent;
    Object.assign(response, {
      writeHead: this.#writeHead.bind(this),
      flushHeaders: this.#flushHeaders.bind(this),
      write: this.#write.bind(this),
      addTrailers: this.#addTrailers.bind(this),
      end: this.#end.bind(this),
    });
  }

  /**
   * @param {number} status
   * @param {unknown[]} rest A reason, headers, or both.
   */
  #writeHead(status, ...rest) {
    const response = this.#response;
    if (this.#isWaiting) {
      // Middleware that reads Node's private `_header` takes the head for unwritten, and asks again.
      return response;
    }
    const isValid = status >= 100 && status <= 999;
    if (this.#hasHead || !isValid) {
      return this.#pass("writeHead", [status, ...rest]);
    }
    const reason = typeof rest[0] === "string" ? [rest[0]] : [];
    const headers = /** @type {OutgoingHttpHeaders | unknown[] | undefined} */ (
      reason.length > 0 ? rest[1] : (rest[1] ?? rest[0])
    );
    setHeadHeaders(response, headers ?? {});
    response.statusCode = Number(status);
    this.#hasHead = true;
    this.#steps.push(...this.#watcher.onHead());
    if (this.#isHeadImplicit) {
      // Node writes it with the first bytes, and can then add `Content-Length`. Later wrappers have had their turn.
      Object.assign(response, { writeHead: this.#inner.writeHead });
    } else {
      this.#run(() => void this.#pass("writeHead", [response.statusCode, ...reason]));
    }
    return response;
  }

  /** It goes through `writeHead` so that later middleware can add its headers first. */
  #startHead() {
    if (this.#hasHead) {
      return;
    }
    this.#isHeadImplicit = true;
    try {
      this.#response.writeHead(this.#response.statusCode);
    } finally {
      this.#isHeadImplicit = false;
    }
  }

  #flushHeaders() {
    this.#startHead();
    this.#run(() => void this.#pass("flushHeaders", []));
  }

  /** @param {unknown[]} args */
  #write(...args) {
    const [chunk, encoding] = args;
    // Some responses call `write` from their own `end`.
    if (this.#hasPassedEnd || !isChunk(chunk)) {
      return this.#pass("write", args);
    }
    this.#startHead();
    this.#queuedBytes += chunk.length;
    this.#run(this.#show(chunk, encoding), () => {
      this.#queuedBytes -= chunk.length;
      this.#hasRoom = this.#pass("write", args) !== false;
    });
    if (!this.#isBusy) {
      return this.#hasRoom;
    }
    // `compression` hears only its own `drain`, which it emits once it has been given this much.
    this.#owesDrain ||= this.#queuedBytes >= getDefaultHighWaterMark(false);
    return !this.#owesDrain;
  }

  /** @param {OutgoingHttpHeaders} trailers */
  #addTrailers(trailers) {
    this.#pass("addTrailers", [trailers]);
    this.#trailers = toList(trailers);
  }

  /** @param {unknown[]} args */
  #end(...args) {
    const [chunk, encoding] = args;
    const isValid = !chunk || typeof chunk === "function" || isChunk(chunk);
    if (this.#hasPassedEnd || !isValid) {
      return this.#pass("end", args);
    }
    this.#startHead();
    this.#hasEnded = true;
    if (isChunk(chunk)) {
      this.#steps.push(this.#show(chunk, encoding));
    }
    const settle = () => this.#watcher.onEnd(this.#trailers);
    this.#run(settle, () => {
      this.#hasPassedEnd = true;
      this.#pass("end", args);
    });
    return this.#response;
  }

  /**
   * @param {string | Uint8Array} chunk
   * @param {unknown} encoding It may be the callback.
   * @returns {Step}
   */
  #show(chunk, encoding) {
    const isNamed = typeof encoding === "string" && Buffer.isEncoding(encoding);
    return () => this.#watcher.onData(chunk, isNamed ? encoding : "utf8");
  }

  /**
   * @param {Method} method
   * @param {unknown[]} args
   * @returns {unknown}
   */
  #pass(method, args) {
    return this.#inner[method].apply(this.#response, args);
  }

  /** @param {Step[]} steps */
  #run(...steps) {
    this.#steps.push(...steps);
    if (!this.#isBusy) {
      this.#advance();
    }
  }

  #advance() {
    this.#isBusy = true;
    try {
      for (let index = 0; index < this.#steps.length; index++) {
        const promise = this.#steps[index]();
        if (promise !== undefined) {
          this.#steps = this.#steps.slice(index + 1);
          this.#waitFor(promise).catch((error) => this.#response.destroy(error));
          return;
        }
      }
    } finally {
      if (!this.#isWaiting) {
        this.#steps = [];
        this.#isBusy = false;
      }
    }
  }

  /** @param {Promise<Step | undefined>} promise */
  async #waitFor(promise) {
    this.#isWaiting = true;
    const unseal = seal(this.#response, () => this.#hasEnded);
    try {
      const next = await promise;
      if (next !== undefined) {
        this.#steps.unshift(next);
      }
    } finally {
      unseal();
      this.#isWaiting = false;
    }
    this.#advance();
    if (this.#owesDrain && !this.#isBusy) {
      this.#owesDrain = false;
      // Without room, the stream below will emit it.
      if (this.#hasRoom && !this.#hasEnded) {
        this.#response.emit("drain");
      }
    }
  }
}

/**
 * @param {unknown} value
 * @returns {value is string | Uint8Array}
 */
function isChunk(value) {
  return typeof value === "string" || isUint8Array(value);
}

module.exports = { ResponseTap };
