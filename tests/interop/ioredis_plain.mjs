// ioredis, with its default settings, counts exactly until the key `stop` exists. Argument: a port.
import assert from "node:assert/strict";
import Redis from "ioredis";

const LIMIT = 1000000;
const store = new Redis(Number(process.argv[2]), "127.0.0.1").on("error", () => {});

// The callers do not wait for each other, so some commands are always under way.
async function caller(key) {
  const hit = () => store.call("RL.HIT", key, "fixed", LIMIT, "400d");
  for (let hits = 0; !(await store.exists("stop")); hits += 3) {
    const replies = await Promise.all([hit(), hit(), hit()]);
    const used = replies.map((reply) => LIMIT - reply[2]);
    assert.deepEqual(used, [hits + 1, hits + 2, hits + 3]);
    await store.call("RL.BAN", "started:node", "1h");
  }
}

await Promise.all(Array.from({ length: 20 }, (_, n) => caller(`node:${n}`)));
process.exit(0);
