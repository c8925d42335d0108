// ioredis as a user who may only read. Argument: the port.
import assert from "node:assert/strict";
import Redis from "ioredis";

const port = Number(process.argv[2]);
const login = { username: "reader", password: "pw", connectionName: "io" };
const request = ["billing:1", "log", "9", "1h"];

for (const store of [new Redis({ port, ...login }), new Redis.Cluster([{ port }], { redisOptions: login })]) {
  assert.equal((await store.call("RL.PEEK", ...request))[2], 7);
  await assert.rejects(store.call("RL.HIT", ...request), /NOPERM/);
  store.disconnect();
}
