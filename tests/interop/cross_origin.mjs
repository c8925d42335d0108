// A page reads a cross-origin 429 and its headers. This program is also the gateway's backend.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const [executablePath, backendPort, gatewayPort] = process.argv.slice(2);

// The backend lets in every origin, so only the gateway can keep one from reading a denial.
const backend = createServer((request, response) => {
  response.writeHead(200, {
    "content-type": "text/html",
    "access-control-allow-origin": request.headers.origin ?? "*",
    "access-control-allow-credentials": "true",
    "access-control-allow-headers": "x-api-key",
    "access-control-max-age": "0",
    "access-control-expose-headers": "x-own",
    "x-own": "kept",
  });
  response.end("hello");
});
await once(backend.listen(Number(backendPort), "127.0.0.1"), "listening");

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
// The custom header makes the browser send a preflight before each call.
const call = () =>
  page.evaluate(async (url) => {
    const response = await fetch(url, { credentials: "include", headers: { "x-api-key": "key-1" } });
    return { status: response.status, headers: Object.fromEntries(response.headers), body: await response.text() };
  }, `http://127.0.0.1:${gatewayPort}/api`);

await page.goto(`http://127.0.0.1:${backendPort}/`);
for (const remaining of ["1", "0"]) {
  const { status, headers } = await call();
  assert.deepEqual([status, headers["x-ratelimit-remaining"], headers["x-own"]], [200, remaining, "kept"]);
}
const { status, headers, body } = await call();
assert.equal(status, 429);
assert.deepEqual([headers["x-ratelimit-limit"], headers["x-ratelimit-remaining-calls"]], ["2", "0"]);
assert.ok(Number(headers["retry-after"]) > 3000);
assert.deepEqual(JSON.parse(body), { retry_after: Number(headers["retry-after"]) });

await page.goto(`http://localhost:${backendPort}/`);
await assert.rejects(call(), /Failed to fetch/);

await browser.close();
backend.close();
