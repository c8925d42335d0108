// express-rate-limit on our store, beside the same library on its own store.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import express from "express";
import { rateLimit } from "express-rate-limit";
import request from "supertest";
import { Limiter } from "tollgate-limiter";
import { TollgateStore } from "tollgate-limiter/express-rate-limit";
import { DEAD_URL, PATIENCE_MS, startNode, waitFor } from "./support.mjs";

const HOUR = 3_600_000;

const node = await startNode();
after(node.stop);
const limiter = new Limiter(node.url, { timeoutMs: PATIENCE_MS });

/** Its `get` asks for a status, and gives what came. */
function application(options) {
  const logger = { warn() {}, error() {} };
  const middleware = rateLimit({ windowMs: HOUR, limit: 2, keyGenerator: () => "ann", logger, ...options });
  const app = express().set("env", "test").use(middleware);
  app.get("/:status", (req, res) => res.sendStatus(Number(req.params.status)));
  async function get(wanted = 200) {
    const { status, headers } = await request(app).get(`/${wanted}`);
    const retryMinutes = Math.ceil(Number(headers["retry-after"] ?? 0) / 60);
    return { status, remaining: headers["x-ratelimit-remaining"], retryMinutes };
  }
  return { get, middleware };
}

async function statuses(options, count) {
  const { get } = application(options);
  const seen = [];
  while (seen.length < count) {
    seen.push((await get()).status);
  }
  return seen;
}

for (const [name, options] of Object.entries({
  "a plain limit": {},
  "a limit of 0": { limit: 0 },
  "a limit from the environment": { limit: "2", windowMs: String(HOUR) },
  "no limit": { limit: Number.POSITIVE_INFINITY },
  "a function for a limit": { limit: async () => 3 },
  skipFailedRequests: { skipFailedRequests: true },
  skipSuccessfulRequests: { skipSuccessfulRequests: true },
})) {
  test(`with ${name}, responses and counts are those of the library's own store`, async () => {
    const own = application({ ...options, windowMs: HOUR });
    const stores = [new TollgateStore(), new TollgateStore({ store: limiter, prefix: `${name}:` })];
    const ours = stores.map((store) => application({ ...options, store }));
    const hitsOf = async ({ middleware }) => (await middleware.getKey("ann"))?.totalHits ?? 0;

    for (const wanted of [200, 400, 200, 400, 200, 200, 400, 200]) {
      const expected = await own.get(wanted);
      for (const app of ours) {
        assert.deepEqual(await app.get(wanted), expected);
        await waitFor("any refund", async () => (await hitsOf(app)) === (await hitsOf(own)));
      }
    }
  });
}

test("the node sees denials", async () => {
  const before = Number(await node.info("denied_hits"));
  const store = new TollgateStore({ store: limiter, prefix: "seen:" });
  assert.deepEqual(await statuses({ store }, 3), [200, 200, 429]);
  assert.equal(Number(await node.info("denied_hits")), before + 1);
});

test("a window ends, and a client or a whole prefix can be reset", async () => {
  const [store, other] = ["reset:", "other:"].map((prefix) => new TollgateStore({ store: limiter, prefix }));
  store.init({ windowMs: HOUR, limit: 2 });
  other.init({ windowMs: HOUR, limit: 2 });
  await Promise.all([store.increment("ann"), store.increment("bob"), other.increment("bob")]);
  await store.resetKey("ann");
  assert.deepEqual([await store.get("ann"), (await store.get("bob")).totalHits], [undefined, 1]);
  await store.resetAll();
  assert.deepEqual([await store.get("bob"), (await other.get("bob")).totalHits], [undefined, 1]);

  store.init({ windowMs: 20, limit: 2 });
  await store.increment("ann");
  await waitFor("the window to end", async () => (await store.get("ann")) === undefined);
});

test("with a URL, passOnStoreError decides in an outage", async () => {
  assert.deepEqual(await statuses({ store: new TollgateStore({ store: DEAD_URL }) }, 1), [500]);
  assert.deepEqual(await statuses({ store: new TollgateStore({ store: DEAD_URL }), passOnStoreError: true }, 1), [200]);
});

test("with a URL, a stall that is longer than a limiter's own deadline is no error", async () => {
  const store = new TollgateStore({ store: node.url, prefix: "stall:" });
  store.init({ windowMs: 60_000, limit: 5 });
  await store.increment("ann");
  node.freeze();
  setTimeout(node.thaw, 100);
  assert.equal((await store.increment("ann")).totalHits, 2);
});

test("with a limiter, its policy decides in an outage", async () => {
  for (const limit of [5, () => 5]) {
    const on = (options) => ({ limit, store: new TollgateStore({ store: new Limiter(DEAD_URL, options) }) });
    assert.deepEqual(await statuses(on({ onFailure: "open" }), 6), [200, 200, 200, 200, 200, 200]);
    assert.deepEqual(await statuses(on({ onFailure: "closed" }), 1), [429]);
    assert.deepEqual(await statuses(on({ onFailure: "local", instances: 2 }), 4), [200, 200, 429, 429]);
  }
});

test("bad options are refused", () => {
  assert.throws(() => new TollgateStore({ url: node.url }), /cannot have "url"/);
  assert.throws(() => new TollgateStore({ store: { host: "127.0.0.1" } }), /store must be a URL/);
  assert.throws(() => new TollgateStore().init({ windowMs: -1, limit: 5 }), /the window must be/);
});
