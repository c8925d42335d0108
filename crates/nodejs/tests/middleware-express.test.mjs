// What only Express has: routers, routes, and other middleware.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { Readable } from "node:stream";
import { describe, test } from "node:test";
import { gunzipSync } from "node:zlib";
import compression from "compression";
import supertest from "supertest";
import { rateLimit, setCost } from "tollgate-limiter/express";
import { EXPRESSES, listen, oneRule, postJson, send, useNode } from "./middleware/support.mjs";

const shared = useNode();
const ONE = 'limits = ["1/h log"]';
const TOKENS = 'limits = ["1000/d log"]\ncost = 10';
const ok = (_request, response) => response.send("ok");
const echo = (request, response) => response.json(request.body);
const limitBy = (lines) => rateLimit({ rules: oneRule(lines), store: shared.store });

async function statusesAt(port, paths) {
  const statuses = [];
  for (const path of paths) {
    statuses.push((await send(port, path)).status);
  }
  return statuses;
}

for (const { name, express } of EXPRESSES) {
  const newApp = () => express().set("env", "test");

  describe(name, () => {
    test("rules see the whole path under a mounted router, with supertest", async () => {
      const router = express.Router();
      router.use(limitBy(`${ONE}\npaths = ["/api/login"]`), ok);
      const app = newApp().use("/api", router);
      await supertest(app).get("/api/login").expect(200).expect("X-RateLimit-Remaining", "0");
      await supertest(app).get("/api/login").expect(429);
      await supertest(app).get("/api/other").expect(200);
    });

    test("rules see the headers as earlier middleware has left them", async (t) => {
      const authenticate = (request, _response, next) => {
        request.headers.user = "a";
        next();
      };
      const port = await listen(t, newApp().use(authenticate, limitBy(`${ONE}\nby = ["header:user"]`), ok));
      assert.equal((await send(port, "/", { headers: { user: ["b", "c"] } })).status, 200);
      assert.equal((await send(port, "/", { headers: { user: "d" } })).status, 429);
    });

    test("routes count apart unless their limits have one name, however a path is spelled", async (t) => {
      const limit = (options) => rateLimit({ limit: "1/h log", store: shared.store, ...options });
      const reused = limit();
      const app = newApp().get("/a", reused, ok).get("/b", reused, ok);
      app.use("/users/:id", express.Router().get("/", limit(), ok));
      app.use("/teams", express.Router().get("/", limit(), ok));
      const named = { name: randomUUID(), store: undefined };
      app.get("/c", limit(named), ok).get("/d", limit(named), ok);
      const port = await listen(t, app);
      assert.deepEqual(await statusesAt(port, ["/a", "/b", "/A/"]), [200, 200, 429]);
      assert.deepEqual(await statusesAt(port, ["/users/1", "/teams", "/users/2"]), [200, 200, 429]);
      assert.deepEqual(await statusesAt(port, ["/c", "/d"]), [200, 429]);
    });

    test("a route's limit inside the application's shares its store and caller, and the tighter reports", async (t) => {
      const id = randomUUID();
      const app = newApp().use(rateLimit({ limit: "4/h log", store: shared.store, caller: () => id }));
      app.get("/tight", rateLimit({ limit: "1/h log" }), ok).get("/loose", rateLimit({ limit: "9/h log" }), ok);
      const port = await listen(t, app);
      const seen = [];
      for (const path of ["/tight", "/tight", "/loose"]) {
        const { status, headers, remaining } = await send(port, path);
        seen.push([status, headers["x-ratelimit-limit"], remaining]);
      }
      assert.deepEqual(seen.map(String), ["200,1,0", "429,1,0", "200,4,1"]);
      assert.match(await shared.node.call(`RL.INSPECT rl:caller=${id}`), /GET \/tight/);
    });

    test("a cost with no rule goes to the route's limit, and not to the count of requests", async (t) => {
      const app = newApp().use(rateLimit({ limit: "500/h log" }));
      app.get("/chat", rateLimit({ limit: "400/h log" }), (request, response) => {
        setCost(request, 300);
        response.send("ok");
      });
      const port = await listen(t, app);
      assert.equal((await send(port, "/chat")).remaining, 100);
      assert.equal((await send(port, "/")).remaining, 498);
    });

    test("two limits can read one body, before or after its parser", async (t) => {
      const byEmail = () => limitBy(`${ONE}\nby = ["json:/email"]`);
      const loose = limitBy('limits = ["9/h"]\nby = ["json:/email"]');
      const app = newApp().use(loose).post("/before", byEmail(), express.json(), echo);
      const port = await listen(t, app.post("/after", express.json(), byEmail(), echo));
      for (const path of ["/before", "/after"]) {
        assert.equal((await postJson(port, { email: "a" }, path)).text, '{"email":"a"}');
        assert.equal((await postJson(port, { email: "b" }, path)).status, 200);
        assert.equal((await postJson(port, { email: "a" }, path)).status, 429);
      }
    });

    test("a body that was read earlier is counted, or else refused", async () => {
      const drain = async (request, _response, next) => {
        await once(request.resume(), "end");
        next();
      };
      const limit = limitBy(`${ONE}\nby = ["form:email"]`);
      const app = newApp().use(express.urlencoded({ extended: true }));
      app.post("/drained", drain, limit, ok).post("/", limit, ok);
      await supertest(app).post("/").send("email=a").expect(200);
      await supertest(app).post("/").send("email=b").expect(200);
      await supertest(app).post("/").send("email=a").expect(429);
      await supertest(app).post("/").send("user[email]=a").expect(500);
      await supertest(app)
        .post("/drained")
        .send({ email: "a" })
        .expect(500, /put the limit before the body parser/);
    });

    test("a denial keeps the headers of earlier middleware", async (t) => {
      const vary = (_request, response, next) => {
        response.vary("Accept").set("X-Id", "7");
        next();
      };
      const rules = oneRule(ONE, '[response]\ncors = ["https://a.example"]');
      const port = await listen(t, newApp().use(vary, rateLimit({ rules }), ok));
      await send(port);
      const { status, headers } = await send(port);
      assert.deepEqual([status, headers["x-id"], headers.vary.toLowerCase()], [429, "7", "accept, origin"]);
    });

    test("a second answer fails as it does without the limit, and the first is sent", async (t) => {
      const errors = [];
      const app = newApp().use(limitBy(TOKENS), (request, response) => {
        setCost(request, 1);
        response.send("first");
        response.status(500).send("second");
      });
      app.use((error, _request, _response, _next) => errors.push(error.code));
      const { status, text } = await send(await listen(t, app));
      assert.deepEqual([status, text, errors], [200, "first", ["ERR_HTTP_HEADERS_SENT"]]);
    });

    for (const order of ["before", "after"]) {
      const compressed = (limit) => newApp().use(order === "before" ? [compression(), limit] : [limit, compression()]);
      const headers = { "accept-encoding": "br, gzip" };

      test(`a cost is read from a body, with compression ${order} the limit`, async (t) => {
        const body = { padding: "x".repeat(5000), usage: 100 };
        const app = compressed(limitBy(`${TOKENS}\ncost_from = ["json:/usage"]`));
        const port = await listen(
          t,
          app.use((_request, response) => response.json(body)),
        );
        assert.deepEqual(JSON.parse(gunzipSync((await send(port, "/", { headers })).bytes)), body);
        assert.equal((await send(port)).remaining, 890);
      });

      test(`a stream goes on after its head has waited, with compression ${order} the limit`, async (t) => {
        const pieces = Array.from({ length: 300 }, () => randomBytes(500).toString("hex"));
        const app = compressed(limitBy(`${TOKENS}\ncost_header = "x-cost"`));
        app.use((_request, response) => Readable.from(pieces).pipe(response.type("text").set("x-cost", "50")));
        const { bytes, remaining } = await send(await listen(t, app), "/", { headers: { "accept-encoding": "gzip" } });
        assert.equal(String(gunzipSync(bytes)), pieces.join(""));
        assert.equal(remaining, 950);
      });
    }
  });
}
