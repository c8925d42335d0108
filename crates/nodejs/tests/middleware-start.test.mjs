// Options, sources of rules, outages, and whole programs.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import Fastify from "fastify";
import { rateLimit, setCost } from "tollgate-limiter/express";
import { rateLimit as plugin } from "tollgate-limiter/fastify";
import { FRAMEWORKS, folder, oneRule, rulesFile, send, useNode } from "./middleware/support.mjs";
import { DEAD_URL, PACKAGE, runNode, runProgram, TOLLGATE, waitFor } from "./support.mjs";

const shared = useNode();
const PAGE = readFileSync(`${PACKAGE}../../docs/node-middleware.md`, "utf8");

test("the page's first program runs as typed, and exits by itself", async () => {
  const [, program] = /```js\n(.*?)```/s.exec(PAGE);
  const [, expected] = /```text\n(.*?)```/s.exec(PAGE);
  const { status, stdout, stderr } = await runNode(["--input-type=module", "--eval", program]);
  assert.deepEqual([status, stdout, stderr], [0, expected.trim(), ""]);
  assert.match(stdout, /429/);
});

test("processes share a route's count, from CommonJS, and idle middleware keeps none alive", async () => {
  const rules = JSON.stringify(oneRule('limits = ["9 concurrent"]'));
  const program = `
    const { Limiter } = require("tollgate-limiter");
    const { rateLimit } = require("tollgate-limiter/express");
    const app = require("express")();
    app.use(rateLimit({ rules: ${rules}, store: new Limiter("${shared.node.url}", { timeoutMs: 30000 }) }));
    app.get("/", rateLimit({ limit: "1/h log" }), (request, response) => response.send("ok"));
    require("tollgate-limiter/fastify").routeLimit({ limit: "1/h", store: "${DEAD_URL}" });
    require("supertest")(app).get("/").then((response) => console.log(response.text.slice(0, 2), response.status));
  `;
  assert.match((await runNode(["--eval", program])).stdout, /200$/);
  assert.match((await runNode(["--eval", program])).stdout, /429$/);
});

test("faulty options and rules throw at start, and name the cause", async () => {
  const rules = oneRule('limits = ["1/h"]');
  const faults = [
    [{}, /either rules.*or limit/],
    [{ rules, limit: "1/h" }, /either rules.*or limit/],
    [{ limit: "1/h", windowMs: 5 }, /cannot have "windowMs"/],
    [{ limit: 100 }, /limit must be a string/],
    [{ limit: "1/fortnight" }, /fortnight/],
    [{ limit: [] }, /at least one limit/],
    [{ limit: "1/h", by: "shoe" }, /shoe/],
    [{ limit: "1/h", cost: -1 }, /cost must be a whole number/],
    [{ limit: "1/h", trustedProxies: "nginx" }, /nginx/],
    [{ limit: "1/h", caller: "user" }, /caller must be a function/],
    [{ limit: "1/h", store: "localhost:6390" }, /redis:\/\//],
    [{ limit: "1/h", rulesToken: "secret" }, /rulesToken needs rules/],
    [{ rules, rulesToken: "secret" }, /rulesToken needs rules to be the URL/],
    [{ rules, by: "ip" }, /by needs limit/],
    [{ rules: join(folder, "missing.toml") }, /missing\.toml/],
    [{ rules: rulesFile('[[rules]]\nname = "a"\nlimits = ["many"]') }, /\.toml.*3.*many/s],
  ];
  for (const [options, message] of faults) {
    assert.throws(() => rateLimit(options), { message, code: "ERR_TOLLGATE_INVALID" });
    await assert.rejects(Fastify().register(plugin, options).ready(), { message });
  }
  assert.throws(() => rateLimit("100/min"), /options must be an object/);
  await assert.rejects(Fastify().register(plugin, { rules, hook: "onSend" }).ready(), /hook must be one of/);
  assert.throws(() => setCost(40), /the handler's request/);
  assert.throws(() => setCost({ headers: {} }, Number.NaN), /cost must be 0 or more/);
});

test("a rules file may be a URL, and is reloaded", async (t) => {
  const path = oneRule('limits = ["7/h"]');
  const port = await FRAMEWORKS[1].serve(t, { rules: pathToFileURL(path) });
  const limit = async () => (await send(port)).headers["x-ratelimit-limit"];
  assert.equal(await limit(), "7");
  writeFileSync(path, '\ufeff[[rules]]\r\nname = "a"\r\nlimits = ["8000/H"]\r\n');
  await waitFor("the new rules", async () => (await limit()) === "8000");
});

for (const { name, serve } of FRAMEWORKS) {
  test(`${name} starts with its node down, and answers by the policy`, async (t) => {
    for (const [policy, status] of Object.entries({ open: 200, closed: 503 })) {
      const rules = oneRule('limits = ["1/h"]', `on_failure = "${policy}"`);
      assert.equal((await send(await serve(t, { rules, store: DEAD_URL }))).status, status);
    }
  });
}

test("rules come from the rules service, which may refuse the token", async (t) => {
  const env = { ...process.env, TOLLGATE_ADMIN_TOKEN: "the-token" };
  const service = spawn(TOLLGATE, ["control", "--listen", "127.0.0.1:0", "--db", join(folder, "rules.db")], { env });
  const exited = once(service, "exit");
  t.after(() => service.kill("SIGKILL") && exited);
  let output = "";
  for (const stream of [service.stdout, service.stderr]) {
    stream.on("data", (data) => {
      output += data;
    });
  }
  const address = () => /(127\.0\.0\.1:\d+)\D/.exec(output)?.[1];
  await waitFor("the service to listen", address);
  const rules = `http://${address()}`;
  await promisify(execFile)(TOLLGATE, ["rules", "apply", oneRule('limits = ["7/h"]'), "--to", rules], { env });

  for (const { serve } of FRAMEWORKS) {
    const port = await serve(t, { rules, rulesToken: "the-token" });
    await waitFor("the rules", async () => (await send(port)).headers["x-ratelimit-limit"] === "7");
  }
  // It is a process of its own, so that its retries end with it.
  const { stdout } = await runProgram(`
    import Fastify from "fastify";
    import * as forExpress from "tollgate-limiter/express";
    import * as forFastify from "tollgate-limiter/fastify";
    const options = { rules: "${rules}", rulesToken: "another" };
    await forExpress.rateLimit(options).ready().catch((error) => console.log(error.code));
    await Fastify().register(forFastify.rateLimit, options).ready().catch((error) => console.log(error.code));
  `);
  assert.equal(stdout, "ERR_TOLLGATE_REFUSED\nERR_TOLLGATE_REFUSED");
});
