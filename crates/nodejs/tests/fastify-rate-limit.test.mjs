// @fastify/rate-limit on our store, beside the same library on its own store.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import rateLimit from "@fastify/rate-limit";
import Fastify from "fastify";
import { Limiter } from "tollgate-limiter";
import { createStore } from "tollgate-limiter/fastify-rate-limit";
import { DEAD_URL, PATIENCE_MS, startNode } from "./support.mjs";

const HOUR = 3_600_000;

const node = await startNode();
after(node.stop);
const limiter = new Limiter(node.url, { timeoutMs: PATIENCE_MS });

/** Gives a function that asks for each path in turn, and gives what came. */
async function application(options) {
  const app = Fastify();
  await app.register(rateLimit, { max: 2, timeWindow: HOUR, ...options });
  app.get("/", async () => "ok");
  app.get("/route", { config: { rateLimit: { max: 1 } } }, async () => "ok");
  const manual = app.createRateLimit({ max: 3 });
  for (const [path, callOptions] of Object.entries({
    take: {},
    read: { increment: false },
    refund: { refund: true },
  })) {
    app.get(`/${path}`, { config: { rateLimit: false } }, async (request) => {
      const { remaining, isExceeded, ttl } = await manual(request, callOptions);
      return { remaining, isExceeded, hours: remaining === 3 ? 0 : Math.ceil(ttl / HOUR) };
    });
  }
  return async (paths) => {
    const seen = [];
    for (const path of paths) {
      const { statusCode, headers, body } = await app.inject(path);
      const resetMinutes = Math.ceil(Number(headers["x-ratelimit-reset"] ?? 0) / 60);
      seen.push([statusCode, headers["x-ratelimit-remaining"], resetMinutes, statusCode === 200 ? body : ""]);
    }
    return seen;
  };
}

async function statuses(options, count) {
  const get = await application(options);
  return (await get(Array(count).fill("/"))).map(([status]) => status);
}

const PATHS = [
  ...["/", "/route", "/", "/route", "/", "/", "/", "/route"],
  ...["/read", "/refund", "/take", "/take", "/read", "/refund", "/refund", "/refund", "/take"],
];

for (const [name, options] of Object.entries({
  "a plain limit": {},
  "a limit of 0": { max: 0 },
  "a ban": { ban: 1 },
  functions: { max: async () => 3, timeWindow: async () => 2 * HOUR },
  continueExceeding: { continueExceeding: true, ban: 2 },
  exponentialBackoff: { exponentialBackoff: true },
})) {
  test(`with ${name}, responses are those of the library's own store`, async () => {
    const expected = await (await application(options))(PATHS);
    for (const store of [createStore(), createStore({ store: limiter, prefix: `${name}:` })]) {
      const get = await application({ ...options, store });
      assert.deepEqual(await get(PATHS), expected);
    }
  });
}

test("two applications share a count, and the node sees the denial", async () => {
  const before = Number(await node.info("denied_hits"));
  const store = createStore({ store: limiter });
  assert.deepEqual([await statuses({ store }, 1), await statuses({ store }, 2)], [[200], [200, 429]]);
  assert.equal(Number(await node.info("denied_hits")), before + 1);
});

test("a back-off is kept by the node, and stops growing at 400 days", async () => {
  const store = createStore({ store: limiter, prefix: "long:" });
  const get = await application({ exponentialBackoff: true, store });
  const [status, , resetMinutes] = (await get(Array(20).fill("/"))).at(-1);
  assert.deepEqual([status, resetMinutes], [429, 400 * 24 * 60]);
  assert.ok((await limiter.count("long:moving-127.0.0.1")).expiresInMs > 399 * 24 * HOUR);
});

test("a window of over 400 days is cut to that", async () => {
  const get = await application({ timeWindow: Number.MAX_SAFE_INTEGER, store: createStore() });
  assert.deepEqual(await get(["/"]), [[200, "1", 400 * 24 * 60, "ok"]]);
});

for (const [name, options] of Object.entries({ "RL.HIT": {}, "plain counters": { continueExceeding: true } })) {
  test(`in an outage, skipOnError or the limiter's policy decides (${name})`, async () => {
    const store = createStore({ store: DEAD_URL });
    assert.deepEqual(await statuses({ ...options, store }, 1), [500]);
    assert.deepEqual(await statuses({ ...options, store, skipOnError: true }, 1), [200]);

    const on = (policy) => ({ ...options, store: createStore({ store: new Limiter(DEAD_URL, policy) }) });
    assert.deepEqual(await statuses(on({ onFailure: "open" }), 3), [200, 200, 200]);
    assert.deepEqual(await statuses(on({ onFailure: "closed" }), 1), [429]);
    assert.deepEqual(await statuses(on({ onFailure: "local", instances: 2 }), 3), [200, 429, 429]);
  });
}
