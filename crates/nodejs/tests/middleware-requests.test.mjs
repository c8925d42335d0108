// What the rules see of a request, on each framework.

import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent } from "node:http";
import { describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { nearestHop } from "../lib/middleware/address.js";
import { answerTo, FRAMEWORKS, oneRule, open, postJson, send, statusesFor, useNode } from "./middleware/support.mjs";
import { waitFor } from "./support.mjs";

const shared = useNode();
const ONE = 'limits = ["1/h log"]';
const BY_EMAIL = `${ONE}\nby = ["json:/email"]`;
const JSON_POST = { method: "POST", headers: { "content-type": "application/json" } };
const echo = ({ request }) => JSON.stringify(request.body ?? null);
const forwardedFor = (...values) => values.map((value) => ({ "x-forwarded-for": value }));

for (const { name, serve } of FRAMEWORKS) {
  const serveRule = (t, [lines, settings], ...rest) =>
    serve(t, { rules: oneRule(lines, settings), store: shared.store }, ...rest);

  describe(name, () => {
    test("a denial has the gateway's form, and the handler does not see it", async (t) => {
      const handler = t.mock.fn(() => "ok");
      const port = await serveRule(t, [ONE], handler);
      const allowed = await send(port);
      assert.deepEqual([allowed.text, allowed.headers["x-ratelimit-limit"], allowed.remaining], ["ok", "1", 0]);
      const denied = await send(port);
      assert.equal(denied.status, 429);
      assert.equal(denied.headers["content-type"], "application/problem+json");
      assert.equal(Number(denied.headers["content-length"]), denied.bytes.length);
      assert.ok(denied.headers["retry-after"] > 3000);
      assert.equal(JSON.parse(denied.text).status, 429);
      assert.equal(handler.mock.callCount(), 1);
    });

    test("a repeated header counts under its first and last values", async (t) => {
      // Node joins the values of the first of these, and drops the later values of the second.
      for (const header of ["x-key", "authorization"]) {
        const port = await serveRule(t, [`${ONE}\nby = ["header:${header}"]`]);
        const headerSets = [["a", "b"], "a", "b", "c"].map((value) => ({ [header]: value }));
        assert.deepEqual(await statusesFor(port, headerSets), [200, 429, 429, 200]);
      }
    });

    test("a whole URL as the target meets the rule for its path", async (t) => {
      const port = await serveRule(t, [`${ONE}\npaths = ["/login"]`]);
      assert.equal((await send(port, "/login")).status, 200);
      assert.equal((await send(port, "http://example.com/login")).status, 429);
    });

    test("the application names the caller and the tier", async (t) => {
      const rules = oneRule(`${ONE}\ntiers.pro = ["5/h log"]`);
      const caller = async ({ headers }) => ({ id: headers.user, tier: headers.tier });
      const port = await serve(t, { rules, store: shared.store, caller });
      const headerSets = [{ user: "a" }, { user: "a" }, { user: "b" }, {}, {}];
      assert.deepEqual(await statusesFor(port, headerSets), [200, 429, 200, 200, 429]);
      assert.equal((await send(port, "/", { headers: { user: "c", tier: "pro" } })).remaining, 4);
    });

    test("an identity of any length or bytes is limited", async (t) => {
      const long = "x".repeat(100_000);
      const ids = [`${long}a`, `${long}b`, "", "\0\r\n {}", "\ud800", Buffer.from([0xff]), Buffer.from([0xfe]), 7];
      const caller = ({ headers }) => ids[headers.index];
      const port = await serve(t, { rules: oneRule(ONE), store: shared.store, caller });
      for (const index of ids.keys()) {
        assert.deepEqual(await statusesFor(port, [{ index }, { index }]), [200, 429], `id ${index}`);
      }
      const byHeader = await serveRule(t, [`${ONE}\nby = ["header:key"]`]);
      const headerSets = ["\xff", "\xfe", "\xff"].map((key) => ({ key }));
      assert.deepEqual(await statusesFor(byHeader, headerSets), [200, 200, 429]);
    });

    test("a caller function that fails lets nobody through", async (t) => {
      for (const caller of [() => Promise.reject(new Error("no database")), () => ({ name: "a" })]) {
        assert.equal((await send(await serve(t, { limit: "1/h", caller }))).status, 500);
      }
    });

    test("X-Forwarded-For counts only from a proxy that is trusted", async (t) => {
      const hops = forwardedFor("192.0.2.1, 203.0.113.1", "192.0.2.2, 203.0.113.1:80", "203.0.113.2", "x", "y");
      assert.deepEqual(await statusesFor(await serveRule(t, [ONE]), hops), [200, 429, 429, 429, 429]);
      for (const trustProxy of ["loopback", true]) {
        const port = await serveRule(t, [ONE], undefined, { trustProxy });
        assert.deepEqual(await statusesFor(port, hops), [200, 429, 200, 200, 429], `trusting ${trustProxy}`);
      }
      const twoProxies = await serveRule(t, [ONE], undefined, { trustProxy: "loopback, 203.0.113.1" });
      const clients = forwardedFor("192.0.2.1, 203.0.113.1", "192.0.2.2, 203.0.113.1", "192.0.2.1");
      assert.deepEqual(await statusesFor(twoProxies, clients), [200, 200, 429]);
    });

    test("rules that trust the peer read its headers, also if the framework trusts it", async (t) => {
      const settings = 'trusted_proxies = ["127.0.0.1"]\ntier_header = "tier"';
      const port = await serveRule(t, [`${ONE}\ntiers.pro = ["5/h log"]`, settings], undefined, { trustProxy: true });
      assert.equal((await send(port, "/", { headers: { "x-forwarded-for": "192.0.2.1", tier: "pro" } })).remaining, 4);
    });

    test("a rule for a host sees the one that a trusted proxy names", async (t) => {
      const port = await serveRule(t, [`${ONE}\nhosts = ["a.example"]`], undefined, { trustProxy: "loopback" });
      const forwarded = { "x-forwarded-host": "a.example" };
      assert.deepEqual(await statusesFor(port, [forwarded, forwarded, {}]), [200, 429, 200]);
    });

    test("a body that a rule reads reaches the parser", async (t) => {
      const port = await serveRule(t, [BY_EMAIL], echo);
      const body = { padding: "é".repeat(300_000), email: "a" };
      assert.deepEqual(JSON.parse((await postJson(port, body)).text), body);
      assert.equal((await postJson(port, { email: "a" })).status, 429);

      const chunked = open(port, "/", JSON_POST);
      for (const piece of ['{"em', 'ail":', '"b"}']) {
        await new Promise((resolve) => chunked.write(piece, resolve));
        await send(port);
      }
      assert.equal((await answerTo(chunked.end())).text, '{"email":"b"}');
      assert.equal((await postJson(port, { email: "b" })).status, 429);
    });

    test("an empty body reaches the parser", async (t) => {
      const port = await serveRule(t, ['limits = ["9/h"]\nby = ["form:email"]'], echo);
      for (const framing of [{ "content-length": 0 }, { "transfer-encoding": "chunked" }]) {
        const options = { method: "POST", headers: { "content-type": "text/plain", ...framing } };
        assert.equal((await send(port, "/", options)).text, '""');
      }
      const late = open(port, "/", { method: "POST", headers: { "content-type": "text/plain" } });
      late.flushHeaders();
      await send(port);
      assert.equal((await answerTo(late.end())).text, '""');
    });

    test("a body that could hide a field is refused, and the connection goes on", async (t) => {
      const port = await serveRule(t, [BY_EMAIL, 'max_body = "1KiB"']);
      const agent = new Agent({ keepAlive: true, maxSockets: 1 });
      const large = open(port, "/", { ...JSON_POST, agent }).end(" ".repeat(1 << 20));
      const sent = once(large, "finish");
      assert.equal((await answerTo(large)).status, 413);
      await sent;
      const headers = { ...JSON_POST.headers, "content-encoding": "gzip" };
      const compressed = open(port, "/", { method: "POST", headers, agent }).end(gzipSync("{}"));
      assert.equal((await answerTo(compressed)).status, 415);
      assert.equal(compressed.socket, large.socket);
    });

    test("a shadow rule leaves all of a body that is too large for it", async (t) => {
      const port = await serveRule(t, [`${BY_EMAIL}\nshadow = true`, 'max_body = "1KiB"'], echo);
      const body = { padding: "x".repeat(1 << 20) };
      assert.deepEqual(JSON.parse((await postJson(port, body)).text), body);
    });

    test("a body that takes 75 s gets 408", async (t) => {
      const port = await serveRule(t, [BY_EMAIL]);
      const timers = t.mock.method(globalThis, "setTimeout");
      const bodyTimer = () => timers.mock.calls.find((call) => call.arguments[1] === 75_000);
      const slow = open(port, "/", { ...JSON_POST, agent: new Agent({ keepAlive: true }) });
      slow.write("{");
      await waitFor("the body to be read", bodyTimer);
      const expire = bodyTimer().arguments[0];
      expire();
      const { status, headers } = await answerTo(slow);
      assert.deepEqual([status, headers.connection], [408, "close"]);
    });

    test("a body that was parsed earlier meets the rule", async (t) => {
      const port = await serveRule(t, [`${ONE}\nwhen = { "json:/model" = ["large"] }`], echo, { parseFirst: true });
      assert.equal((await postJson(port, { model: "large" })).text, '{"model":"large"}');
      assert.equal((await postJson(port, { model: "large" })).status, 429);
      assert.equal((await postJson(port, { model: "small" })).status, 200);
      assert.equal((await postJson(port, {})).status, 200);
      assert.equal((await send(port)).status, 200);
    });
  });
}

test("where every proxy is trusted, a peer on the internet cannot choose its address", () => {
  const from = (remoteAddress) =>
    nearestHop({ socket: { remoteAddress }, headers: { "x-forwarded-for": "192.0.2.1" } });
  assert.equal(from("203.0.113.9"), "203.0.113.9");
  assert.equal(from("::ffff:10.1.2.3"), "192.0.2.1");
});
