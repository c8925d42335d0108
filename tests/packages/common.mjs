// What the two Node.js applications share.

import { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { Limiter } from "tollgate-limiter";

export const port = Number(process.env.PORT);
export const options = {
  rules: process.env.RULES,
  store: new Limiter(process.env.STORE, { timeoutMs: Number(process.env.STORE_TIMEOUT_MS) }),
};

export function replyTo(request) {
  const { status = 200, headers, pieces, pause_ms: pauseMs = 0 } = JSON.parse(request.headers["x-reply"] ?? "{}");
  return {
    status,
    headers: { "content-type": "text/plain", "x-worker": String(process.pid), ...headers },
    stream: pieces && Readable.from(withPauses(pieces, pauseMs)),
  };
}

async function* withPauses(pieces, pauseMs) {
  for (const piece of pieces) {
    await setTimeout(pauseMs);
    yield piece;
  }
}
