// One way to build an application on each framework, and a plain HTTP client.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { after, before } from "node:test";
import express5 from "express";
import express4 from "express4";
import Fastify from "fastify";
import { Limiter } from "tollgate-limiter";
import * as forExpress from "tollgate-limiter/express";
import * as forFastify from "tollgate-limiter/fastify";
import { PATIENCE_MS, startNode, waitFor } from "../support.mjs";

export const folder = mkdtempSync(join(tmpdir(), "tollgate-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

export function rulesFile(text) {
  const path = join(folder, `${randomUUID()}.toml`);
  writeFileSync(path, text);
  return path;
}

/** A file of one rule, whose counters no other test shares. */
export function oneRule(lines, settings = "") {
  return rulesFile(`${settings}\n[[rules]]\nname = "${randomUUID()}"\n${lines}`);
}

/** A node for the tests of a file. Its `store` waits for it, however busy or frozen it is. */
export function useNode() {
  const shared = {};
  before(async () => {
    shared.node = await startNode();
    shared.store = new Limiter(shared.node.url, { timeoutMs: PATIENCE_MS });
  });
  after(() => shared.node.stop());
  return shared;
}

/** A node may still answer just after it has been sent the signal, so this waits for each of its threads. */
export async function freeze(node) {
  node.freeze();
  const tasks = `/proc/${node.pid}/task`;
  const isStopped = (task) => /^State:\s+T/m.test(readFileSync(`${tasks}/${task}/status`, "utf8"));
  await waitFor("the node to stop", () => readdirSync(tasks).every(isStopped));
}

export async function listen(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}

function onExpress(name, express) {
  async function serve(t, options, handler = () => "ok", { trustProxy = false, parseFirst = false } = {}) {
    const app = express().set("env", "test").set("trust proxy", trustProxy);
    const parsers = [express.json({ limit: "4mb" }), express.text({ limit: "4mb" })];
    const limit = forExpress.rateLimit(options);
    app.use(parseFirst ? [parsers, limit] : [limit, parsers]);
    app.use(async (req, res, next) => {
      const setCost = (...args) => forExpress.setCost(req, ...args);
      try {
        const body = await handler({ request: req, setCost, set: res.set.bind(res), raw: () => res });
        if (body !== undefined) {
          res.send(body);
        }
      } catch (error) {
        next(error);
      }
    });
    return listen(t, app);
  }
  return { name, express, serve };
}

async function serveFastify(t, options, handler = () => "ok", { trustProxy = false, parseFirst = false } = {}) {
  const app = Fastify({ trustProxy, bodyLimit: 4 << 20 });
  await app.register(forFastify.rateLimit, { ...options, hook: parseFirst ? "preHandler" : undefined });
  app.all("/*", async (request, reply) => {
    const setCost = (...args) => forFastify.setCost(request, ...args);
    return handler({ request, setCost, set: reply.header.bind(reply), raw: () => reply.hijack().raw });
  });
  await app.ready();
  return listen(t, app.routing);
}

export const EXPRESSES = [onExpress("Express 4", express4), onExpress("Express 5", express5)];

/**
 * `serve(t, options, handler)` gives a port. The handler returns a body, or else writes to `raw()`.
 */
export const FRAMEWORKS = [...EXPRESSES, { name: "Fastify", serve: serveFastify }];

/** A request that is yet to be ended. It may be destroyed. */
export function open(port, path = "/", options = {}) {
  return request({ host: "127.0.0.1", port, path, agent: false, ...options }).on("error", () => {});
}

export async function answerTo(outgoing) {
  const [response] = await once(outgoing, "response");
  const bytes = await buffer(response);
  const { statusCode: status, headers } = response;
  return { status, headers, bytes, text: String(bytes), remaining: Number(headers["x-ratelimit-remaining"]) };
}

export function send(port, path, { body, ...options } = {}) {
  return answerTo(open(port, path, options).end(body));
}

export function postJson(port, value, path = "/") {
  const body = typeof value === "string" ? value : JSON.stringify(value);
  return send(port, path, { method: "POST", headers: { "content-type": "application/json" }, body });
}

/** Sends a request for each set of headers, in turn. */
export async function statusesFor(port, headerSets) {
  const statuses = [];
  for (const headers of headerSets) {
    statuses.push((await send(port, "/", { headers })).status);
  }
  return statuses;
}

/** A promise that has its own `resolve`. */
export function deferred() {
  let resolve;
  const promise = new Promise((given) => {
    resolve = given;
  });
  return Object.assign(promise, { resolve });
}
