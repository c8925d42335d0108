// Two workers each try 40 hits on a limit of 25. Prints how many passed in all.

const cluster = require("node:cluster");
const { once } = require("node:events");
const { Limiter } = require("tollgate-limiter");

const shared = new Limiter(process.argv[2], { timeoutMs: 30_000 });
const own = new Limiter();

async function countAllowed(limiter) {
  const decisions = await Promise.all(Array.from({ length: 40 }, () => limiter.hit("cluster", "25/h log")));
  return decisions.filter((decision) => decision.allowed).length;
}

async function primary() {
  const reports = await Promise.all([cluster.fork(), cluster.fork()].map((worker) => once(worker, "message")));
  const [[first], [second]] = reports;
  console.log(JSON.stringify({ onNode: first.onNode + second.onNode, inProcess: first.inProcess + second.inProcess }));
  cluster.disconnect();
}

async function worker() {
  process.send({ onNode: await countAllowed(shared), inProcess: await countAllowed(own) });
}

if (cluster.isPrimary) {
  primary();
} else {
  worker();
}
