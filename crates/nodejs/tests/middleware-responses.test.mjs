// True costs, streams and places, on each framework.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { describe, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred, FRAMEWORKS, freeze, oneRule, open, send, useNode } from "./middleware/support.mjs";
import { waitFor } from "./support.mjs";

const shared = useNode();
const TOKENS = 'limits = ["1000/d log"]\ncost = 10';
const ONE_PLACE = 'limits = ["1 concurrent"]';
const FREE_PATH = 'costs = [{ paths = ["/free"], cost = 0 }]';

/** A handler that answers `/` and `/free` plainly. */
const onWork = (handler) => (context) => (context.request.url === "/work" ? handler(context) : "ok");
const isFree = async (port) => (await send(port)).status === 200;
const remainingAt = async (port) => (await send(port, "/free")).remaining;

for (const { name, serve } of FRAMEWORKS) {
  const serveRule = (t, lines, handler, settings = "") =>
    serve(t, { rules: oneRule(`${lines}\n${FREE_PATH}`, settings), store: shared.store }, onWork(handler));

  describe(name, () => {
    test("a cost in a header, or one that the handler reports, is in the same response's headers", async (t) => {
      const byHeader = await serveRule(t, `${TOKENS}\ncost_header = "x-cost"`, ({ set }) => {
        set("x-cost", "40");
        return "ok";
      });
      assert.equal((await send(byHeader, "/work")).remaining, 960);
      const reported = await serveRule(t, TOKENS, ({ setCost }) => {
        setCost(2.5);
        return "ok";
      });
      assert.equal((await send(reported, "/work")).remaining, 997);
      assert.equal(await remainingAt(reported), 997);
    });

    test("a response that changes no cost does not wait for the store", async (t) => {
      let written = 0;
      const port = await serveRule(t, TOKENS, async ({ raw }) => {
        await freeze(shared.node);
        raw().end("ok");
        written = raw().socket.bytesWritten;
      });
      t.after(shared.node.thaw);
      assert.equal((await send(port, "/work")).remaining, 990);
      assert.ok(written > 0);
    });

    test("the head waits for the settlement, and looks sent meanwhile", async (t) => {
      const ended = deferred();
      const port = await serveRule(t, `${TOKENS}\nrefund_on_status = [404]`, async ({ raw }) => {
        await freeze(shared.node);
        raw().statusCode = 404;
        raw().end("gone");
        ended.resolve(raw());
      });
      t.after(shared.node.thaw);
      const answer = send(port, "/work");
      const response = await ended;
      assert.deepEqual([response.headersSent, response.writableEnded], [true, true]);
      assert.throws(() => response.setHeader("late", "1"), { code: "ERR_HTTP_HEADERS_SENT" });
      response.statusCode = 500;
      await nextTurn();
      assert.equal(response.socket.bytesWritten, 0);
      shared.node.thaw();
      const { status, remaining, text, headers } = await answer;
      assert.deepEqual([status, remaining, text, headers["content-length"]], [404, 1000, "gone", "4"]);
    });

    test("a stream passes piece by piece, and its end waits for a cost that is reported late", async (t) => {
      const [received, ended] = [deferred(), deferred()];
      const port = await serveRule(t, TOKENS, async ({ raw, setCost }) => {
        setCost(20);
        raw().write("first");
        await received;
        setCost(300);
        await freeze(shared.node);
        const sent = raw().socket.bytesWritten;
        raw().end("last");
        await nextTurn();
        ended.resolve(raw().socket.bytesWritten - sent);
      });
      t.after(shared.node.thaw);
      const [response] = await once(open(port, "/work").end(), "response");
      await once(response, "readable");
      received.resolve();
      assert.equal(await ended, 0);
      shared.node.thaw();
      assert.equal(await text(response), "firstlast");
      assert.equal(await remainingAt(port), 700);
    });

    test("an event stream is settled before its [DONE]", async (t) => {
      const port = await serveRule(t, `${TOKENS}\ncost_from = ["json:/usage"]`, ({ raw }) => {
        raw().writeHead(200, "Fine", ["Content-Type", "text/event-stream", "Set-Cookie", "a=1", "Set-Cookie", "b=2"]);
        raw().write(Buffer.from('data: {"usage": 77}\n\n').toString("hex"), "hex");
        raw().write("data: [DONE]\n\n");
      });
      const [response] = await once(open(port, "/work").end(), "response");
      assert.deepEqual([response.statusMessage, response.headers["set-cookie"]], ["Fine", ["a=1", "b=2"]]);
      let events = "";
      response.on("error", () => {});
      response.on("data", (data) => {
        events += data;
      });
      await waitFor("the last event", () => events.includes("[DONE]"));
      assert.equal(await remainingAt(port), 923);
    });

    test("a cost in a trailer is read", async (t) => {
      const port = await serveRule(t, `${TOKENS}\ncost_from = ["trailer:cost"]`, ({ raw, request }) => {
        raw().write(request.headers.te);
        raw().addTrailers({ Cost: "25" });
        raw().end();
      });
      assert.equal((await send(port, "/work")).text, "trailers");
      assert.equal(await remainingAt(port), 975);
    });

    test("a stream is held back while the head waits, and while the caller does not read", async (t) => {
      const [piece, pieces] = [Buffer.alloc(1 << 16), 512];
      let made = 0;
      function* make() {
        for (; made < pieces; made++) {
          yield piece;
        }
      }
      const source = Readable.from(make(), { objectMode: false });
      let sink;
      const port = await serveRule(t, `${TOKENS}\ncost_header = "x-cost"`, async ({ raw }) => {
        await freeze(shared.node);
        sink = raw().setHeader("x-cost", 1);
        await pipeline(source, sink);
      });
      t.after(shared.node.thaw);
      const responded = once(open(port, "/work").end(), "response");
      await waitFor("the source to be paused", () => source.isPaused());
      assert.ok(made < 5, `${made} pieces were made`);
      shared.node.thaw();
      const [response] = await responded;
      await waitFor("the socket to fill", () => sink.writableNeedDrain && source.isPaused());
      assert.ok(made < pieces);
      assert.equal((await text(response)).length, pieces * piece.length);
    });

    test("the application's own limit headers stay if they have less remaining", async (t) => {
      const handler = ({ set }) => {
        set("X-RateLimit-Remaining", "3");
        set("Vary", "Accept");
        return "ok";
      };
      const port = await serveRule(t, TOKENS, handler, '[response]\ncors = ["https://a.example"]');
      const { headers } = await send(port, "/work", { headers: { origin: "https://a.example" } });
      assert.deepEqual([headers["x-ratelimit-remaining"], headers["x-ratelimit-limit"]], ["3", undefined]);
      assert.match(headers.vary, /^accept, origin$/i);
      assert.match(headers["access-control-expose-headers"], /x-ratelimit-remaining/i);
    });

    test("a place is held until the last byte, and is free once that has come", async (t) => {
      const release = deferred();
      const port = await serveRule(t, ONE_PLACE, async ({ raw }) => {
        raw().flushHeaders();
        await release;
        raw().end();
      });
      const [response] = await once(open(port, "/work").end(), "response");
      assert.equal(await isFree(port), false);
      release.resolve();
      await text(response);
      assert.equal(await isFree(port), true);
    });

    test("an exception frees a place, and its 500 has the headers", async (t) => {
      const port = await serveRule(t, ONE_PLACE, () => Promise.reject(new Error("broken")));
      const { status, headers } = await send(port, "/work");
      assert.deepEqual([status, headers["x-ratelimit-limit"]], [500, "1"]);
      assert.equal(await isFree(port), true);
    });

    test("a disconnect frees a place while the handler sleeps", async (t) => {
      const [started, wake] = [deferred(), deferred()];
      const port = await serveRule(t, ONE_PLACE, async () => {
        started.resolve();
        await wake;
        return "late";
      });
      const outgoing = open(port, "/work").end();
      await started;
      assert.equal(await isFree(port), false);
      outgoing.destroy();
      await waitFor("the place", () => isFree(port));
      wake.resolve();
    });

    test("a disconnect frees the places of pipelined requests", async (t) => {
      const handlers = [];
      const port = await serveRule(t, 'limits = ["3 concurrent"]', ({ raw }) => void handlers.push(raw()));
      const socket = connect(port, "127.0.0.1");
      socket.write("GET /work HTTP/1.1\r\nHost: a\r\n\r\n".repeat(3));
      await waitFor("the handlers", () => handlers.length === 3);
      socket.destroy();
      await waitFor("the places", async () => (await send(port)).remaining === 2);
    });

    test("a request whose caller leaves its queue frees its place, and is not handled", async (t) => {
      const handler = t.mock.fn(() => "ok");
      const rules = oneRule(
        `limits = ["1/h leaky burst 5"]\npaths = ["/work"]\n[[rules]]\nname = "${name}"\nlimits = ["2 concurrent"]`,
      );
      const port = await serve(t, { rules, store: shared.store }, onWork(handler));
      // With two places, a probe cannot keep the held request from its own.
      const freePlaces = async () => (await send(port)).remaining + 1;
      await send(port, "/work");
      const held = open(port, "/work").end();
      await waitFor("a place to be taken", async () => (await freePlaces()) === 1);
      held.destroy();
      await waitFor("the place", async () => (await freePlaces()) === 2);
      assert.equal(handler.mock.callCount(), 1);
    });

    test("a handler may report its cost after its caller has gone", async (t) => {
      const port = await serveRule(t, TOKENS, async ({ raw, setCost }) => {
        raw().write("first");
        await once(raw(), "close");
        await nextTurn();
        setCost(200);
        // One framework is enough to show that a second of silence stands for the end.
        if (name !== "Express 5") {
          raw().end();
        }
      });
      const outgoing = open(port, "/work").end();
      await once(outgoing, "response");
      outgoing.destroy();
      await waitFor("the cost", async () => (await remainingAt(port)) === 800);
    });

    test("a caller that hangs up gains nothing from a usage below the estimate", async (t) => {
      const ended = deferred();
      const handler = async ({ raw }) => {
        raw().writeHead(200, { "content-type": "text/event-stream" }).write('data: {"usage": 1}\n\n');
        await once(raw(), "close");
        raw().end();
        ended.resolve();
      };
      // A store in the process settles at once.
      const rules = oneRule(`${TOKENS}\ncost_from = ["json:/usage"]\n${FREE_PATH}`);
      const port = await serve(t, { rules }, onWork(handler));
      const outgoing = open(port, "/work").end();
      await once(outgoing, "response");
      outgoing.destroy();
      await ended;
      assert.equal(await remainingAt(port), 990);
    });
  });
}
