// The main thread loads the package only after the workers that first loaded it have gone.

const { once } = require("node:events");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

const PLACES = "3/h concurrent";

function connect(url) {
  const { Limiter } = require("tollgate-limiter");
  return new Limiter(url, { timeoutMs: 30_000 });
}

async function main(url) {
  const start = (task) => new Worker(__filename, { workerData: { url, task } });

  const counters = [start("count"), start("count")];
  const exits = counters.map((worker) => once(worker, "exit"));
  const [[first], [second]] = await Promise.all(counters.map((worker) => once(worker, "message")));
  await Promise.all(exits);

  for (let round = 0; round < 3; round++) {
    const busy = start("flood");
    await once(busy, "message");
    await busy.terminate();
  }

  // This fails if a terminated worker still holds its places.
  const limiter = connect(url);
  const reservation = await limiter.reserve("threads:places", PLACES, { cost: 3, patienceMs: 20_000 });
  const { limit, remaining } = reservation.decision;
  console.log(JSON.stringify({ allowed: first + second, placesTaken: limit - remaining }));
}

async function count(limiter) {
  const decisions = await Promise.all(Array.from({ length: 40 }, () => limiter.hit("threads:count", "25/h log")));
  parentPort.postMessage(decisions.filter((decision) => decision.allowed).length);
}

async function flood(limiter) {
  globalThis.kept = await limiter.reserve("threads:places", PLACES, { cost: 3, patienceMs: 20_000 });
  limiter.reserve("threads:places", PLACES, { patienceMs: 600_000 });
  for (let round = 0; round < 1000; round++) {
    const hits = Array.from({ length: 64 }, () => limiter.hit("threads:flood", "1000000/s token"));
    if (round === 2) {
      parentPort.postMessage("busy");
    }
    await Promise.all(hits);
  }
}

if (isMainThread) {
  main(process.argv[2]);
} else {
  const tasks = { count, flood };
  tasks[workerData.task](connect(workerData.url));
}
