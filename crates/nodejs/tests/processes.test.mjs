// Exits, worker threads and the cluster module.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Limiter } from "tollgate-limiter";
import { DEAD_URL, PATIENCE_MS, runNode, runProgram, startNode } from "./support.mjs";

const node = await startNode();
after(node.stop);
const limiter = new Limiter(node.url, { timeoutMs: PATIENCE_MS });
const CONNECT = `const limiter = new Limiter("${node.url}", { timeoutMs: ${PATIENCE_MS} });`;

test("idle limiters, an aborted wait and an open reservation keep no process alive", async () => {
  await runProgram(`
    ${CONNECT}
    globalThis.kept = [new Limiter(), new Limiter("${DEAD_URL}"), await limiter.reserve("idle", "1/h log")];
    await limiter.untilAllowed("idle", "1/h log", { signal: AbortSignal.timeout(20) }).catch(() => {});`);
});

test("a pending call keeps the process alive", async () => {
  const program = `
    const limiter = new Limiter();
    await limiter.hit("ann", "1/200ms log");
    limiter.untilAllowed("ann", "1/200ms log").then(({ allowed }) => console.log(allowed));`;
  assert.equal((await runProgram(program)).stdout, "true");
});

test("so it does when the package is loaded under fake timers", async () => {
  const program = `
    require("node:test").mock.timers.enable();
    const limiter = new (require("tollgate-limiter").Limiter)();
    limiter.hit("ann", "1/200ms log");
    limiter.untilAllowed("ann", "1/200ms log").then(({ allowed }) => console.log(allowed));`;
  assert.equal((await runNode(["--eval", program])).stdout, "true");
});

for (const [how, ending] of [
  ["by itself", ""],
  ["by process.exit", "process.exit(0);"],
]) {
  test(`a process that ends ${how} sends its synced hits and frees its places`, async () => {
    await runProgram(`
      ${CONNECT}
      for (let count = 0; count < 10; count++) {
        await limiter.hit("hits ${how}", "100/h log", { syncMs: 3600000 });
      }
      globalThis.kept = await limiter.reserve("places ${how}", "1/h concurrent");
      ${ending}`);
    assert.equal((await limiter.peek(`hits ${how}`, "100/h log")).remaining, 90);
    assert.equal((await limiter.peek(`places ${how}`, "1/h concurrent")).remaining, 1);
  });
}

test("a limiter that is collected still sends its synced hits", async () => {
  const program = `
    await (async () => {
      ${CONNECT}
      for (let count = 0; count < 10; count++) {
        await limiter.hit("collected", "100/h log", { syncMs: 3600000 });
      }
    })();
    for (let round = 0; round < 5; round++) {
      await new Promise(setImmediate);
      gc();
    }`;
  await runProgram(program, ["--expose-gc"]);
  assert.equal((await limiter.peek("collected", "100/h log")).remaining, 90);
});

test("a frozen node does not stop a process from exiting", async (t) => {
  const frozen = await startNode();
  t.after(frozen.stop);
  await runProgram(`
    const limiter = new Limiter("${frozen.url}", { timeoutMs: 3600000 });
    globalThis.kept = await limiter.reserve("ann", "1/h concurrent");
    process.kill(${frozen.pid}, "SIGSTOP");`);
});

test("the workers of a cluster share a count on a node, and not in the process", async () => {
  const { status, stdout, stderr } = await runNode(["tests/programs/cluster.js", node.url]);
  assert.equal(status, 0, stderr);
  assert.deepEqual(JSON.parse(stdout), { onNode: 25, inProcess: 50 });
});

test("worker threads share a count, and may be terminated while calls are pending", async () => {
  const { status, stdout, stderr } = await runNode(["tests/programs/threads.js", node.url]);
  assert.equal(status, 0, stderr);
  assert.deepEqual(JSON.parse(stdout), { allowed: 25, placesTaken: 3 });
});
