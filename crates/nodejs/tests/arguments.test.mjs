// A bad argument gives an ordinary error that names it, and counts nothing.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Limiter } from "tollgate-limiter";
import { DEAD_URL } from "./support.mjs";

const code = "ERR_TOLLGATE_INVALID";

test("bad settings are refused by the constructor", () => {
  for (const [args, name, message] of [
    [[6390], "TypeError", /a URL as a string/],
    [[null], "TypeError", /not null/],
    [[new URL(DEAD_URL)], "TypeError", /a URL as a string/],
    [[[DEAD_URL, undefined]], "TypeError", /a URL must be a string/],
    [[[]], "RangeError", /list of URLs is empty/],
    [[""], "RangeError", /URL/],
    [["http://127.0.0.1:0"], "RangeError", /redis:\/\//],
    [[DEAD_URL, { timeout: 5 }], "TypeError", /cannot have "timeout", only timeoutMs/],
    [[{ url: DEAD_URL }], "TypeError", /cannot have "url"/],
    [[DEAD_URL, { timeoutMs: 0 }], "RangeError", /timeout must be from 1 ms/],
    [[DEAD_URL, { timeoutMs: "50" }], "TypeError", /timeoutMs must be a number/],
    [[DEAD_URL, { onFailure: "ajar" }], "RangeError", /onFailure must be one of open, closed, local, throw/],
    [[DEAD_URL, { instances: 2 }], "RangeError", /instances needs onFailure/],
    [[DEAD_URL, { onFailure: "local", instances: 0 }], "RangeError", /instances must be/],
    [[{ maxMemory: -1 }], "RangeError", /maxMemory must be/],
    [["rediss://127.0.0.1:0", { caFile: new URL("missing.pem", import.meta.url) }], "RangeError", /missing\.pem/],
    [[DEAD_URL, { passwordFile: "missing\0.txt" }], "RangeError", /missing/],
  ]) {
    assert.throws(() => new Limiter(...args), { name, code, message });
  }
});

test("a password is not repeated in an error", () => {
  assert.throws(
    () => new Limiter("redis://:hunter2@127.0.0.1:port"),
    (error) => error.code === code && !error.message.includes("hunter2"),
  );
});

test("a bad call rejects, and does not throw", async () => {
  const limiter = new Limiter();
  const hit = (options) => limiter.hit("ann", "5/h", options);
  for (const [call, name, message] of [
    [() => limiter.hit(undefined, "5/h"), "TypeError", /the key must be a string or a Uint8Array, not undefined/],
    [() => limiter.hit(42, "5/h"), "TypeError", /not number/],
    [() => limiter.hit("ann"), "TypeError", /a limit must be a string/],
    [() => limiter.hit("ann", 5), "TypeError", /a limit must be a string/],
    [() => limiter.hit("ann", [null]), "TypeError", /a limit must be an object, not null/],
    [() => limiter.hit("ann", "5/fortnight"), "RangeError", /limit "5\/fortnight"/],
    [() => limiter.hit("ann", []), "RangeError", /at least one limit/],
    [() => limiter.hit("ann", ["5/h", "6/h"]), "RangeError", /name/],
    [() => limiter.hit("ann", { limit: "5/h", unit: 2 }), "TypeError", /cannot have "unit"/],
    [() => limiter.hit("ann", { limit: "5/h", units: 0.5 }), "RangeError", /units must be a whole number/],
    [() => limiter.hit("ann", { limit: "5/h", key: "bob" }), "RangeError", /own key must come first/],
    [() => limiter.hit("ann", "5 concurrent"), "RangeError", /ID|id/],
    [() => hit(2), "TypeError", /options must be an object, not number/],
    [() => hit({ costs: 2 }), "TypeError", /cannot have "costs"/],
    [() => hit({ signal: new AbortController().signal }), "TypeError", /cannot have "signal"/],
    [() => hit({ cost: "2" }), "TypeError", /cost must be a number/],
    [() => hit({ cost: 2n }), "TypeError", /not bigint/],
    [() => hit({ id: "" }), "RangeError", /1 to 64 bytes/],
    [() => hit({ ban: { strikes: 2, withinMs: 1000 } }), "TypeError", /ban\.durationMs/],
    [() => limiter.untilAllowed("ann", "5/h", { signal: {} }), "TypeError", /AbortSignal/],
    [() => limiter.withReservation("ann", "5/h", {}), "TypeError", /the work must be a function/],
    [() => limiter.withReservation("ann", "5/h", () => {}, { cost: 2 }), "TypeError", /after any options/],
    [() => limiter.increment("ann", 1.5), "RangeError", /amount must be a whole number/],
    [() => limiter.deletePrefixed(""), "RangeError", /key/],
  ]) {
    await assert.rejects(call(), { name, code, message });
  }
  for (const number of [-1, Number.NaN, Number.POSITIVE_INFINITY, 1e300, 2 ** 64]) {
    await assert.rejects(hit({ cost: number }), { name: "RangeError", message: /^cost must be/ });
    await assert.rejects(hit({ maxWaitMs: number }), { name: "RangeError", message: /^maxWaitMs must be/ });
    await assert.rejects(limiter.ban("ann", number), { name: "RangeError", message: /^durationMs must be/ });
  }
  assert.deepEqual(await limiter.inspect("ann"), { counters: [], penalty: null, reservations: 0 });
});

test("options that are changed after a call count as they then are", async () => {
  const limiter = new Limiter();
  const options = { cost: 1, id: undefined };
  await limiter.hit("ann", "10/h log", options);
  options.cost = 4;
  assert.equal((await limiter.hit("ann", "10/h log", options)).remaining, 5);
});
