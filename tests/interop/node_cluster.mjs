// node-redis's and ioredis's cluster clients count exactly, until the key `stop` exists. Argument: a node's port.
import assert from "node:assert/strict";
import Redis from "ioredis";
import { createCluster } from "redis";

const port = Number(process.argv[2]);
const cluster = createCluster({ rootNodes: [{ url: `redis://127.0.0.1:${port}` }] });
await cluster.on("error", () => {}).connect();
const io = new Redis.Cluster([{ host: "127.0.0.1", port }]).on("error", () => {});

function ioHit(key, ...limit) {
  const command = new Redis.Command("RL.HIT", [key, ...limit]);
  command.getKeys = () => [key];
  return io.sendCommand(command);
}

for (let hits = 2; !(await cluster.exists("stop")); hits += 2) {
  for (let n = 0; n < 50; n++) {
    const key = `node:${n}`;
    await cluster.sendCommand(key, false, ["RL.HIT", key, "log", "1000000", "1h"]);
    assert.equal((await ioHit(key, "log", 1000000, "1h"))[2], 1000000 - hits);
  }
}
process.exit(0);
