// Reservations, and waiting for a turn.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { after, describe, test } from "node:test";
import { Limiter, RateLimitError } from "tollgate-limiter";
import { PATIENCE_MS, runProgram, startNode, waitFor } from "./support.mjs";

const ONE = "1/1h concurrent";
const TOKENS = "1000/h log";

const node = await startNode();
after(node.stop);

for (const [where, limiter] of [
  ["in the process", new Limiter()],
  ["on a node", new Limiter(node.url, { timeoutMs: PATIENCE_MS })],
]) {
  const remaining = async (key, limit) => (await limiter.peek(key, limit)).remaining;

  describe(where, () => {
    test("work holds its place, and frees it when it returns or throws", async () => {
      assert.equal(await limiter.withReservation("work", ONE, () => remaining("work", ONE)), 0);
      const failure = new Error("the work failed");
      const failing = limiter.withReservation("work", [ONE, TOKENS], { cost: 1 }, () => Promise.reject(failure));
      await assert.rejects(failing, failure);
      assert.deepEqual([await remaining("work", ONE), await remaining("work", TOKENS)], [1, 999]);
    });

    test("denied work is not run", async () => {
      const first = await limiter.reserve("denied", ONE);
      const error = await limiter.withReservation("denied", ONE, () => assert.fail("it ran")).catch((error) => error);
      assert.ok(error instanceof RateLimitError);
      assert.deepEqual([error.code, error.decision.allowed], ["ERR_TOLLGATE_DENIED", false]);
      assert.match(error.message, /retry in \d+ ms/);
      await first[Symbol.asyncDispose]();
      assert.equal(await remaining("denied", ONE), 1);
    });

    test("the true cost replaces the estimate, and only the first ending counts", async () => {
      await limiter.withReservation("true", [ONE, { limit: TOKENS, units: 400 }], async (reservation) => {
        assert.equal(reservation.decision.limits[1].remaining, 600);
        await assert.rejects(reservation.settle(TOKENS, { cost: -1 }), RangeError);
        assert.equal(await reservation.renew(), true);
        assert.equal(await reservation.settle(TOKENS, { cost: 150 }), true);
        assert.deepEqual([await reservation.cancel(), await reservation.renew()], [false, false]);
      });
      assert.equal(await remaining("true", TOKENS), 850);
    });

    test("a cancel gives everything back", async () => {
      const reservation = await limiter.reserve("cancel", TOKENS, { cost: 400 });
      assert.equal(await reservation.cancel(), true);
      assert.equal(await remaining("cancel", TOKENS), 1000);
    });

    test("a reservation renews itself", async () => {
      await limiter.withReservation("renewed", "1/3s concurrent", async () => {
        let leastMs = Number.POSITIVE_INFINITY;
        await waitFor("a renewal", async () => {
          const { resetAfterMs } = await limiter.peek("renewed", ONE);
          leastMs = Math.min(leastMs, resetAfterMs);
          return resetAfterMs > leastMs + 100;
        });
      });
    });

    test("a hit with an id counts once, and is ended by that id", async () => {
      const id = Uint8Array.of(255, 1);
      await limiter.hit("id", TOKENS, { id, cost: 500, keepMs: 60_000 });
      assert.equal((await limiter.hit("id", TOKENS, { id, cost: 500 })).remaining, 500);
      assert.equal(await limiter.renew("id", id, 120_000), true);
      assert.equal(await limiter.settle("id", id, { limit: TOKENS, units: 20 }), true);
      assert.equal(await limiter.settle("id", id), false);

      const reservation = await limiter.reserve("id", TOKENS, { id });
      assert.equal(await limiter.cancel("id", reservation.id), true);
      assert.equal(await remaining("id", TOKENS), 980);
    });

    test("workers take turns", async () => {
      let running = 0;
      const work = async () => {
        assert.equal(++running, 1);
        await limiter.untilAllowed("paced", "1/10ms token");
        running--;
      };
      const options = { patienceMs: Number.POSITIVE_INFINITY };
      await Promise.all([1, 2, 3, 4].map(() => limiter.withReservation("turns", ONE, options, work)));
    });

    test("a wait that cannot succeed in time rejects at once", async () => {
      await limiter.hit("hopeless", "1/h log");
      await assert.rejects(limiter.untilAllowed("hopeless", "1/h log", { patienceMs: 600_000 }), RateLimitError);
      await assert.rejects(limiter.untilAllowed("hopeless", "1/h log", { cost: 2 }), /more than the limit ever allows/);
    });

    test("one signal ends many waits, and they take nothing", async () => {
      const first = await limiter.reserve("abort", ONE);
      const controller = new AbortController();
      const options = { patienceMs: 600_000, signal: controller.signal };
      const waits = Array.from({ length: 50 }, () => limiter.reserve("abort", [ONE, TOKENS], options));
      assert.equal(getEventListeners(controller.signal, "abort").length, 1);
      controller.abort("enough");
      for (const result of await Promise.allSettled(waits)) {
        assert.deepEqual(result, { status: "rejected", reason: "enough" });
      }
      await assert.rejects(limiter.untilAllowed("abort", TOKENS, options), (reason) => reason === "enough");
      await first.settle();
      await waitFor("nothing to be held", async () => (await remaining("abort", TOKENS)) === 1000);
    });

    test("work does not start after an abort, even if its hit was allowed at once", async () => {
      const controller = new AbortController();
      const work = limiter.withReservation("late", TOKENS, { signal: controller.signal }, () => assert.fail("it ran"));
      controller.abort();
      await assert.rejects(work, { name: "AbortError" });
      await waitFor("the cancel", async () => (await remaining("late", TOKENS)) === 1000);
    });

    test("a signal is let go of when its calls have ended", async () => {
      const { signal } = new AbortController();
      await Promise.all([1, 2].map(() => limiter.untilAllowed("let-go", "1/10ms token", { signal })));
      assert.deepEqual(getEventListeners(signal, "abort"), []);
    });

    test("work waits out its hold, and an abort gives up its place in the queue", async () => {
      const queue = "1/h leaky burst 5";
      await limiter.hit("hold", queue);
      const controller = new AbortController();
      const held = limiter.withReservation("hold", queue, { signal: controller.signal }, () => assert.fail("it ran"));
      await waitFor("it to queue", async () => (await remaining("hold", queue)) === 3);
      controller.abort();
      await assert.rejects(held, { name: "AbortError" });
      await waitFor("it to leave", async () => (await remaining("hold", queue)) === 4);
    });
  });
}

test("a reservation whose result comes just as it is aborted is given back", async () => {
  const limiter = new Limiter(node.url, { timeoutMs: PATIENCE_MS });
  const controller = new AbortController();
  const reserving = limiter.reserve("race", TOKENS, { signal: controller.signal });
  // The result comes while this thread is blocked.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  controller.abort();
  await assert.rejects(reserving, { name: "AbortError" });
  await waitFor("the cancel", async () => (await limiter.peek("race", TOKENS)).remaining === 1000);
  assert.equal((await limiter.increment("after-race", 7)).value, 7);
});

test("a reservation that is forgotten is settled when it is collected", async () => {
  const program = `
    const limiter = new Limiter();
    await (async () => void (await limiter.reserve("lost", ["${ONE}", "${TOKENS}"])))();
    while (!(await limiter.peek("lost", "${ONE}")).allowed) {
      gc();
      await new Promise(setImmediate);
    }
    console.log((await limiter.peek("lost", "${TOKENS}")).remaining);`;
  assert.equal((await runProgram(program, ["--expose-gc"])).stdout, "999");
});
