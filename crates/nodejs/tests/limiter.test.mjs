// The same calls give the same results in the process and on a node.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Limiter } from "tollgate-limiter";
import { PATIENCE_MS, startNode, waitFor } from "./support.mjs";

const HOUR = 3_600_000;

const node = await startNode();
after(node.stop);
const remote = new Limiter(node.url, { timeoutMs: PATIENCE_MS });

function assertNearly(actualMs, expectedMs) {
  assert.ok(actualMs <= expectedMs && actualMs > expectedMs - PATIENCE_MS, `${actualMs} is not about ${expectedMs}`);
}

for (const [where, limiter] of [
  ["in the process", new Limiter()],
  ["on a node", remote],
]) {
  describe(where, () => {
    test("a hit is allowed until the limit, and then says when to retry", async () => {
      assert.deepEqual(await limiter.hit("hit", "2/h log"), {
        allowed: true,
        limit: 2,
        remaining: 1,
        retryAfterMs: null,
        resetAfterMs: HOUR,
        holdMs: 0,
        which: 0,
        banned: false,
        source: "store",
      });
      await limiter.hit("hit", "2/h log");
      const denied = await limiter.hit("hit", "2/h log");
      assert.deepEqual([denied.allowed, denied.remaining], [false, 0]);
      assertNearly(denied.retryAfterMs, HOUR);
      assert.equal((await limiter.hit("hit", "2/h log", { cost: 3 })).retryAfterMs, null);
    });

    test("a peek changes nothing, a charge passes the limit, and a refund gives back", async () => {
      assert.equal((await limiter.peek("debt", "10/h log")).remaining, 10);
      assert.equal((await limiter.charge("debt", "10/h log", { cost: 12 })).allowed, false);
      assert.equal((await limiter.refund("debt", "10/h log", { cost: 5 })).remaining, 3);
    });

    test("several limits are all or nothing, with their names and units", async () => {
      const limits = ["5/h log", { limit: "100/h log", name: "tokens", units: 60 }];
      assert.equal((await limiter.hit("several", limits)).allowed, true);
      const denied = await limiter.hitAll("several", limits);
      assert.deepEqual([denied.allowed, denied.which], [false, 1]);
      const statuses = denied.limits.map(({ allowed, limit, remaining }) => [allowed, limit, remaining]);
      assert.deepEqual(statuses, [
        [true, 5, 4],
        [false, 100, 40],
      ]);
      assert.equal(await limiter.reset("several", { name: "tokens" }), 1);
      const { limits: afterwards } = await limiter.peekAll("several", limits);
      assert.deepEqual([afterwards[0].remaining, afterwards[1].remaining], [4, 100]);
    });

    test("a hit may span keys", async () => {
      for (const key of ["{acme}:ann", Buffer.from("{acme}:bob")]) {
        assert.equal((await limiter.hit("{acme}", ["9/h log", { limit: "1/h log", key }])).allowed, true);
      }
      assert.equal((await limiter.peek("{acme}", "9/h log")).remaining, 7);
      assert.equal((await limiter.peek("{acme}:bob", "1/h log")).allowed, false);
    });

    test("an identity of any length or bytes has a limit of its own", async () => {
      const long = "x".repeat(100_000);
      for (const key of ["", "\0\r\n", "\ud800", "日本", `${long}a`, `${long}b`, Uint8Array.of(255, 0, 254)]) {
        assert.equal((await limiter.hit(key, "1/h log")).allowed, true);
        assert.equal((await limiter.hit(key, "1/h log")).allowed, false);
      }
      assert.equal((await limiter.hit(Buffer.from("..日本").subarray(2), "1/h log")).allowed, false);
      assert.equal((await limiter.hit(new Uint8Array(), "1/h log")).allowed, false);
    });

    test("a queue holds a hit, up to maxWaitMs", async () => {
      const queue = "1/h leaky burst 5";
      await limiter.hit("queue", queue);
      assert.equal((await limiter.hit("queue", queue, { maxWaitMs: 1000 })).allowed, false);
      assertNearly((await limiter.hit("queue", queue)).holdMs, HOUR);
    });

    test("strikes earn a ban, which can be seen and lifted", async () => {
      const ban = { strikes: 2, withinMs: HOUR, durationMs: 2 * HOUR };
      const login = () => limiter.hit("login", { limit: "1/h log", name: "login" }, { ban });
      assert.deepEqual([(await login()).banned, (await login()).banned, (await login()).banned], [false, false, true]);

      const { counters, penalty, reservations } = await limiter.inspect("login");
      const { resetAfterMs, ...counter } = counters[0];
      assert.deepEqual(counter, { name: "login", algorithm: "log", windowMs: HOUR, used: 1 });
      assertNearly(resetAfterMs, HOUR);
      assertNearly(penalty.banMs, 2 * HOUR);
      assert.equal(reservations, 0);

      assert.equal(await limiter.ban("login", 3 * HOUR), 3 * HOUR);
      assert.equal(await limiter.unban("login"), true);
      assert.equal(await limiter.reset("login"), 1);
      assert.deepEqual(await limiter.inspect("login"), { counters: [], penalty: null, reservations: 0 });
    });

    test("a plain counter counts, expires and is deleted", async () => {
      assert.deepEqual(await limiter.increment("plain:a"), { value: 1, expiresInMs: null, source: "store" });
      assert.equal((await limiter.increment("plain:a", -5, { expiresInMs: HOUR })).value, -4);
      assert.equal(await limiter.expire("plain:a", 2 * HOUR), true);
      assertNearly((await limiter.count("plain:a")).expiresInMs, 2 * HOUR);
      await assert.rejects(limiter.hit("plain:a", "1/s"), { code: "ERR_TOLLGATE_INVALID" });

      await Promise.all(["plain:b", "plain:c"].map((key) => limiter.increment(key)));
      assert.equal(await limiter.delete("plain:a"), true);
      assert.equal(await limiter.expire("plain:a", HOUR), false);
      assert.equal(await limiter.deletePrefixed("plain:"), 2);
    });

    test("calls take effect in the order that they were made", async () => {
      for (const count of [1, 5, 32, 33, 200]) {
        const hits = Array.from({ length: count }, () => limiter.hit("order", "200/h log"));
        const [{ counters }] = await Promise.all([limiter.inspect("order"), limiter.reset("order")]);
        assert.equal(counters[0].used, count);
        const remaining = (await Promise.all(hits)).map((decision) => decision.remaining);
        assert.deepEqual(
          remaining,
          Array.from({ length: count }, (_, index) => 199 - index),
        );
      }
    });

    test("thousands of mixed calls at once each get their own result", async () => {
      const numbers = Array.from({ length: 1500 }, (_, index) => index + 1);
      const results = numbers.map((number) =>
        Promise.all([
          limiter.hit(`many:${number}`, `${number}/h log`),
          limiter.increment(`count:${number}`, number),
          limiter.increment(`many:${number}`).catch((error) => error.code),
        ]),
      );
      for (const [index, [decision, count, code]] of (await Promise.all(results)).entries()) {
        assert.deepEqual([decision.limit, count.value, code], [index + 1, index + 1, "ERR_TOLLGATE_INVALID"]);
      }
      assert.equal((await limiter.peek("many:1", "1/h log")).limit, 1);
    });
  });
}

test("a repeated denial does not reach the node", async () => {
  await remote.hit("flood", "1/h log");
  await waitFor("a remembered denial", async () => (await remote.hit("flood", "1/h log")).source === "recent_denial");
});

test("synced hits are counted in the process, and sent by flush", async () => {
  let last;
  for (let count = 0; count < 10; count++) {
    last = await remote.hit("synced", "100/h log", { syncMs: HOUR });
  }
  assert.equal(last.source, "synced");
  await remote.flush();
  assert.equal((await remote.inspect("synced")).counters[0].used, 10);
});

test("each node gives a report", async () => {
  await Promise.all(Array.from({ length: 5000 }, () => remote.hit("hottest", "100000/h")));
  const [report, ...others] = await remote.nodeReports();
  assert.deepEqual([report.address, report.error, others], [`127.0.0.1:${node.port}`, null, []]);
  assert.match(report.info, /used_memory:/);
  assert.equal(report.hottest[0].key, "hottest");
  assert.deepEqual(await new Limiter().nodeReports(), []);
});

test("keys are spread over several nodes", async (t) => {
  const second = await startNode();
  t.after(second.stop);
  const limiter = new Limiter([node.url, second.url], { timeoutMs: PATIENCE_MS });
  await Promise.all(Array.from({ length: 200 }, (_, index) => limiter.hit(`spread:${index}`, "1/h")));
  const onSecond = Number((await second.call("DBSIZE")).slice(1));
  assert.ok(onSecond > 0 && onSecond < 200, `${onSecond} keys`);
});
