// The servers that scripts/harness/browser.py has started, as a test reaches them without the browser.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

export const settings = JSON.parse(process.argv[2]);
export const TIMEOUT_MS = 60_000;

/** The service's reply to a call that must succeed. */
export async function api(method, path, body) {
  const response = await fetch(`http://127.0.0.1:${settings.service.port}/v1/${path}`, {
    method,
    body: typeof body === "object" ? JSON.stringify(body) : body,
    headers: { authorization: `Bearer ${settings.token}` },
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
}

/** A forward-auth gateway's answer about one request. */
export async function ask({ key, path = "/", address = "203.0.113.1", headers = {}, gateway = settings.gateway }) {
  const identity = key === undefined ? {} : { "x-api-key": Buffer.from(key).toString("latin1") };
  const response = await fetch(`http://127.0.0.1:${gateway.port}/`, {
    headers: { "x-forwarded-uri": path, "x-forwarded-for": address, ...identity, ...headers },
  });
  await response.arrayBuffer();
  return response;
}

/** The statuses of several requests, sent in turn. */
export async function statuses(times, request) {
  const seen = [];
  while (seen.length < times) {
    seen.push((await ask(request)).status);
  }
  return seen;
}

export async function until(what, condition) {
  const deadline = Date.now() + TIMEOUT_MS;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
    await setTimeout(20);
  }
}

/** Waits for a change to reach the gateway. Use a path that no limit could exhaust meanwhile. */
export function untilStatus(status, request) {
  return until(`${status} for ${JSON.stringify(request)}`, async () => (await ask(request)).status === status);
}

/** Waits for the gateway to give a request a limit. */
export function untilLimit(limit, request) {
  const hasLimit = async () => (await ask(request)).headers.get("x-ratelimit-limit") === String(limit);
  return until(`the limit ${limit} for ${JSON.stringify(request)}`, hasLimit);
}

let markers = 0;

/** Waits for the gateway to have every change so far. It applies them in order, so a later block shows that. */
export async function untilCurrent() {
  markers += 1;
  const address = `192.0.2.${markers}`;
  await api("PUT", `clients/${address}/block`, {});
  await untilStatus(403, { address });
  await api("DELETE", `clients/${address}/block`);
}

/** Runs an action while a server is stopped, and so accepts connections but answers nothing. */
export async function whileFrozen(server, action) {
  process.kill(server.pid, "SIGSTOP");
  try {
    await action();
  } finally {
    process.kill(server.pid, "SIGCONT");
  }
}
