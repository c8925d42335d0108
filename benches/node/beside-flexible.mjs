// Times hits through rate-limiter-flexible and through the package, in turns, and prints each round's microseconds
// as JSON.
//
// Usage: beside-flexible.mjs NODE_URL REDIS_URL ROUNDS

import { Redis } from "ioredis";
import { RateLimiterMemory, RateLimiterRedis } from "rate-limiter-flexible";
import { Limiter } from "tollgate-limiter";

const KEYS = 1000;
// Every hit is allowed, since a repeated denial would not reach the node.
const THEIR_LIMIT = { points: 100, duration: 60 };
const OUR_LIMIT = "100/min fixed from first";

const [nodeUrl, redisUrl, rounds] = process.argv.slice(2);
let runs = 0;

function newKeys(hitsEach) {
  const run = runs++;
  return Array.from({ length: KEYS * hitsEach }, (_, index) => `user:${run}:${index % KEYS}`);
}

/** rate-limiter-flexible rejects a denied hit. */
function theirs(limiter) {
  return async (keys) => {
    for (const key of keys) {
      await limiter.consume(key);
    }
  };
}

function ours(limiter) {
  return async (keys) => {
    for (const key of keys) {
      const { allowed, source } = await limiter.hit(key, OUR_LIMIT);
      if (!allowed || source !== "store") {
        throw new Error("a hit was denied, or did not reach the store");
      }
    }
  };
}

/** The time that passed, and the CPU time of all the process's threads, for each hit. */
async function measure(hitEach, inFlight, hitsEach) {
  const keys = newKeys(hitsEach);
  const shared = keys.values();
  const cpuBefore = process.cpuUsage();
  const started = performance.now();
  await Promise.all(Array.from({ length: inFlight }, () => hitEach(shared)));
  const elapsedMs = performance.now() - started;
  const { user, system } = process.cpuUsage(cpuBefore);
  return { elapsed: (elapsedMs * 1000) / keys.length, cpu: (user + system) / keys.length };
}

const redis = new Redis(redisUrl);
const pipelining = new Redis(redisUrl, { enableAutoPipelining: true });
const onRedis = (storeClient) => theirs(new RateLimiterRedis({ storeClient, ...THEIR_LIMIT }));
const onNode = ours(new Limiter(nodeUrl, { timeoutMs: 10_000 }));

const CASES = [
  { setting: "on a server, 64 calls in flight", flexible: onRedis(redis), limiter: onNode, inFlight: 64, hitsEach: 80 },
  {
    setting: "the same, with ioredis's `enableAutoPipelining`",
    flexible: onRedis(pipelining),
    limiter: onNode,
    inFlight: 64,
    hitsEach: 80,
  },
  { setting: "on a server, one call at a time", flexible: onRedis(redis), limiter: onNode, inFlight: 1, hitsEach: 5 },
  {
    setting: "in the process",
    flexible: theirs(new RateLimiterMemory(THEIR_LIMIT)),
    limiter: ours(new Limiter()),
    inFlight: 1,
    hitsEach: 80,
  },
];

const results = [];
for (const { setting, flexible, limiter, inFlight, hitsEach } of CASES) {
  const result = { setting, flexible: [], limiter: [] };
  // The first runs warm up the compiler and the connections.
  await measure(flexible, inFlight, hitsEach);
  await measure(limiter, inFlight, hitsEach);
  for (let round = 0; round < Number(rounds); round++) {
    result.flexible.push(await measure(flexible, inFlight, hitsEach));
    result.limiter.push(await measure(limiter, inFlight, hitsEach));
  }
  results.push(result);
}
console.log(JSON.stringify(results));
redis.disconnect();
pipelining.disconnect();
