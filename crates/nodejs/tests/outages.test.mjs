// A node that is down, frozen or refusing.

import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Limiter, RateLimitError } from "tollgate-limiter";
import { DEAD_URL, PATIENCE_MS, runProgram, startNode, waitFor } from "./support.mjs";

const unavailable = { code: "ERR_TOLLGATE_UNAVAILABLE" };

async function sourceOf(limiter) {
  return (await limiter.hit("ann", "1000000/h")).source;
}

test("each policy answers for a node that is down", async () => {
  const open = new Limiter(DEAD_URL);
  const opened = await open.hit("ann", "8/h");
  assert.deepEqual([opened.allowed, opened.source], [true, "failed_open"]);
  assert.equal(await open.withReservation("ann", "1 concurrent", () => "ran"), "ran");
  await assert.rejects(open.ban("ann", 1000), unavailable);
  assert.match((await open.nodeReports())[0].error, /did not answer/);

  const closed = new Limiter(DEAD_URL, { onFailure: "closed" });
  const refused = await closed.hit("ann", "8/h");
  assert.deepEqual([refused.allowed, refused.source], [false, "failed_closed"]);
  await assert.rejects(closed.untilAllowed("ann", "8/h"), RateLimitError);

  const local = await new Limiter(DEAD_URL, { onFailure: "local", instances: 4 }).hit("ann", "8/h");
  assert.deepEqual([local.limit, local.remaining, local.source], [2, 1, "failed_local"]);

  await assert.rejects(new Limiter(DEAD_URL, { onFailure: "throw" }).hit("ann", "8/h"), unavailable);
});

test("a limiter that is made while its node is down finds it later", async (t) => {
  const first = await startNode();
  await first.stop();
  const limiter = new Limiter(first.url);
  assert.equal(await sourceOf(limiter), "failed_open");
  const second = await startNode({ port: first.port });
  t.after(second.stop);
  await waitFor("the node to answer", async () => (await sourceOf(limiter)) === "store");
});

test("a frozen node blocks neither calls nor the event loop, and is used again when it thaws", async (t) => {
  const node = await startNode();
  t.after(node.stop);
  const limiter = new Limiter(node.url);
  const patient = new Limiter(node.url, { timeoutMs: PATIENCE_MS });
  await waitFor("the node to answer", async () => (await sourceOf(limiter)) === "store");

  node.freeze();
  await waitFor("the policy to answer", async () => (await sourceOf(limiter)) === "failed_open");
  const waiting = sourceOf(patient);
  assert.equal(await sourceOf(new Limiter(node.url)), "failed_open");

  node.thaw();
  assert.equal(await waiting, "store");
  await waitFor("the node to answer again", async () => (await sourceOf(limiter)) === "store");
});

test("work that ends in an outage gives its result", async (t) => {
  const node = await startNode();
  t.after(node.stop);
  const limiter = new Limiter(node.url, { timeoutMs: 1000 });
  await waitFor("the node to answer", async () => (await sourceOf(limiter)) === "store");
  const work = async () => {
    await node.stop();
    return "done";
  };
  assert.equal(await limiter.withReservation("job", "1/s concurrent", work), "done");
});

test("a wrong password is an error under any policy, and a file may hold the right one", async (t) => {
  const node = await startNode({ flags: ["--password", "hunter2"] });
  t.after(node.stop);
  const wrong = new Limiter(node.url.replace("//", "//:wrong@"), { timeoutMs: PATIENCE_MS });
  await assert.rejects(sourceOf(wrong), { code: "ERR_TOLLGATE_REFUSED" });

  const folder = await mkdtemp(join(tmpdir(), "tollgate-"));
  t.after(() => rm(folder, { recursive: true }));
  const passwordFile = join(folder, "password");
  await writeFile(passwordFile, "hunter2\r\n");
  assert.equal(await sourceOf(new Limiter(node.url, { passwordFile, timeoutMs: PATIENCE_MS })), "store");
});

test("an outage is a process warning", async () => {
  const program = `
    const alive = setInterval(() => {}, 1000);
    process.once("warning", ({ name }) => {
      console.log(name);
      clearInterval(alive);
    });
    await new Limiter("${DEAD_URL}").hit("ann", "1/s");`;
  assert.equal((await runProgram(program)).stdout, "TollgateWarning");
});

test("a program that ends at once still shows the warning, unless warnings are off", async () => {
  const program = `await new Limiter("${DEAD_URL}").hit("ann", "1/s");`;
  assert.match((await runProgram(program)).stderr, /TollgateWarning: the store did not answer/);
  assert.equal((await runProgram(program, ["--no-warnings"])).stderr, "");
});
