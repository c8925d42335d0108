// What only Fastify has: hooks, scopes, `inject` and HTTP/2.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:http2";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import Fastify from "fastify";
import { rateLimit, routeLimit, setCost } from "tollgate-limiter/fastify";
import { deferred, oneRule, useNode } from "./middleware/support.mjs";
import { waitFor } from "./support.mjs";

const shared = useNode();
const TOKENS = 'limits = ["1000/d log"]\ncost = 10';
const ok = async () => "ok";

async function limitedApp(t, lines, serverOptions) {
  const app = Fastify(serverOptions);
  t.after(() => app.close());
  await app.register(rateLimit, { rules: oneRule(lines), store: shared.store });
  return app;
}

async function statusesOf(app, requests) {
  const statuses = [];
  for (const request of requests) {
    statuses.push((await app.inject(request)).statusCode);
  }
  return statuses;
}

test("it limits 404s, and routes that were added before it or in other scopes", async () => {
  const app = Fastify().get("/early", ok);
  app.register(async (scope) => scope.get("/scoped", ok));
  app.register(rateLimit, { limit: "3/h log" });
  assert.deepEqual(await statusesOf(app, ["/early", "/scoped", "/none", "/none"]), [200, 200, 404, 429]);
});

test("in a scope, it limits only that scope", async () => {
  const app = Fastify().get("/", ok);
  for (const prefix of ["/a", "/b"]) {
    app.register(async (scope) => scope.register(rateLimit, { limit: "1/h log", store: shared.store }).get("/", ok), {
      prefix,
    });
  }
  assert.deepEqual(await statusesOf(app, ["/a", "/b", "/a", "/", "/"]), [200, 200, 429, 200, 200]);
});

test("routes count apart, and a route's twins for HEAD and a trailing slash count with it", async () => {
  const onRequest = routeLimit({ limit: "1/h log", store: shared.store });
  const app = Fastify().get("/users/:id", { onRequest }, ok).post("/users/:id", { onRequest }, ok);
  app.register(async (scope) => scope.get("/", { onRequest }, ok), { prefix: "/teams" });
  const users = ["/users/1", { method: "POST", url: "/users/1" }, "/users/2", { method: "HEAD", url: "/users/3" }];
  assert.deepEqual(await statusesOf(app, users), [200, 200, 429, 429]);
  assert.deepEqual(await statusesOf(app, ["/teams", "/teams/"]), [200, 429]);
});

test("with a route's limit inside the plugin, the tighter reports", async (t) => {
  const app = await limitedApp(t, 'limits = ["4/h log"]');
  app.get("/tight", { onRequest: routeLimit({ limit: "1/h log" }) }, ok);
  app.get("/loose", { preHandler: routeLimit({ limit: "9/h log" }) }, ok);
  const seen = [];
  for (const path of ["/tight", "/tight", "/loose"]) {
    const { statusCode, headers } = await app.inject(path);
    seen.push([statusCode, headers["x-ratelimit-limit"], headers["x-ratelimit-remaining"]]);
  }
  assert.deepEqual(seen.map(String), ["200,1,0", "429,1,0", "200,4,1"]);
});

test("a denial goes through the application's hooks", async (t) => {
  const app = await limitedApp(t, 'limits = ["1/h log"]');
  app.addHook("onSend", async (_request, reply) => void reply.header("x-id", "7"));
  await app.inject("/");
  const { statusCode, headers } = await app.inject("/");
  assert.deepEqual([statusCode, headers["x-id"]], [429, "7"]);
});

test("inject gives a body to the rules and the parser, and gets a settled response", async (t) => {
  const app = await limitedApp(t, `${TOKENS}\nby = ["json:/user"]`);
  app.post("/", async (request, reply) => {
    setCost(request, 100);
    // Fastify answers again for a handler that returns nothing, unless the reply looks sent.
    reply.send(request.body);
  });
  const seen = [];
  for (const payload of ['{"user":"a"}', Readable.from(['{"user"', ':"a"}']), '{"user":"b"}']) {
    const headers = { "content-type": "application/json" };
    const response = await app.inject({ method: "POST", url: "/", headers, payload });
    seen.push([response.json().user, response.headers["x-ratelimit-remaining"]]);
  }
  assert.deepEqual(seen.map(String), ["a,900", "a,800", "b,900"]);
});

test("a stream that the handler returns may report its cost at its end", async (t) => {
  const app = await limitedApp(t, TOKENS);
  async function* generate(request) {
    yield "first";
    await shared.node.call("PING");
    setCost(request, 300);
  }
  app.get("/node", (request) => Readable.from(generate(request)));
  app.get("/web", (request) => Readable.toWeb(Readable.from(generate(request))));
  assert.equal((await app.inject("/node")).body, "first");
  assert.equal((await app.inject("/web")).body, "first");
  assert.equal((await app.inject("/")).headers["x-ratelimit-remaining"], "390");
});

test("a stream that fails frees its place", async (t) => {
  const app = await limitedApp(t, 'limits = ["1 concurrent"]');
  async function* generate() {
    yield "first";
    await shared.node.call("PING");
    throw new Error("broken");
  }
  app.get("/broken", () => Readable.from(generate()));
  await assert.rejects(app.inject("/broken"));
  await waitFor("the place", async () => (await app.inject("/")).statusCode === 404);
});

test("over HTTP/2, rules see the host and the body, and a reset frees a place", async (t) => {
  const rule = 'limits = ["1 concurrent"]\nhosts = ["127.0.0.1"]\nby = ["json:/user"]';
  const app = await limitedApp(t, rule, { http2: true, forceCloseConnections: true });
  const started = deferred();
  app.post("/", async (request) => request.body);
  app.post("/sleep", () => void started.resolve());
  const session = connect(await app.listen({ host: "127.0.0.1", port: 0 }));
  const post = (path, user) => {
    const headers = { ":method": "POST", ":path": path, "content-type": "application/json" };
    return session.request(headers).end(JSON.stringify({ user }));
  };
  const statusFor = async (user) => (await once(post("/", user).resume(), "response"))[0][":status"];
  try {
    const sleeping = post("/sleep", "a");
    await started;
    assert.equal(await statusFor("a"), 429);
    assert.equal(await text(post("/", "b")), '{"user":"b"}');
    sleeping.destroy();
    await waitFor("the place", async () => (await statusFor("a")) === 200);
  } finally {
    session.destroy();
  }
});

test("equal limits count apart, on one route and in scopes with no prefix", async () => {
  const options = { limit: "2/h log", store: shared.store };
  const app = Fastify().get("/twice", { onRequest: [routeLimit(options), routeLimit({ ...options, by: "ip" })] }, ok);
  for (const path of ["/first", "/second"]) {
    app.register(async (scope) => scope.register(rateLimit, options).get(path, ok));
  }
  assert.deepEqual(await statusesOf(app, ["/twice", "/twice", "/twice"]), [200, 200, 429]);
  assert.deepEqual(await statusesOf(app, ["/first", "/first", "/second", "/first"]), [200, 200, 200, 429]);
});

test("a caller with an empty id is counted by its address", async () => {
  for (const nobody of ["", false, new Uint8Array(), { tier: "pro" }]) {
    const app = Fastify().get("/", { onRequest: routeLimit({ limit: "1/h log", caller: () => nobody }) }, ok);
    const requests = ["192.0.2.1", "192.0.2.2", "192.0.2.1"].map((remoteAddress) => ({ url: "/", remoteAddress }));
    assert.deepEqual(await statusesOf(app, requests), [200, 200, 429]);
  }
});
