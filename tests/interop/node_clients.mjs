// node-redis and ioredis against a node. Arguments: the port, and the password.
import assert from "node:assert/strict";
import Redis from "ioredis";
import { createClient, createCluster } from "redis";

const [port, password] = [Number(process.argv[2]), process.argv[3]];
const url = `redis://127.0.0.1:${port}`;
const hit = ["RL.HIT", "k", "token", "100", "1m"];

for (const RESP of [2, 3]) {
  const store = await createClient({ url, password, RESP, name: "node" }).connect();
  await store.flushAll();
  assert.deepEqual(await store.sendCommand(hit), [1, 100, 99, 0, 600, 1]);
  assert.deepEqual(await store.multi().addCommand(hit).pTTL("k").exec(), [[1, 100, 98, 0, 1200, 1], 1200]);
  await assert.rejects(store.sendCommand(["RL.HIT", "k", "token", "x", "1m"]), /limit must/);
  await store.close();
}

const io = new Redis({ port, password, connectionName: "io" });
assert.deepEqual(await io.call(...hit), [1, 100, 97, 0, 1800, 1]);
assert.deepEqual(
  await io
    .multi()
    .call(...hit)
    .exec(),
  [[null, [1, 100, 96, 0, 2400, 1]]],
);
assert.deepEqual((await io.scanStream().toArray()).flat(), ["k"]);
await io.quit();

const cluster = await createCluster({ rootNodes: [{ url }], defaults: { password } }).connect();
assert.deepEqual(await cluster.sendCommand("k", false, hit), [1, 100, 95, 0, 3000, 1]);
await cluster.close();
