"""Times hits through `limits` and through the package, in turns, and prints each round's microseconds as JSON.

Usage: beside_limits.py NODE_URL REDIS_URL ROUNDS
"""

import asyncio
import itertools
import json
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import limits
from limits.storage import storage_from_string
from tollgate_limiter import AsyncLimiter, Limiter

KEYS = 1000
TASKS = 64
# Every hit is allowed, since a repeated denial would not reach the node.
ITEM = limits.parse("100/minute")
EQUIVALENTS = {
    "fixed-window": "100/minute fixed from first",
    "moving-window": "100/minute log",
    "sliding-window-counter": "100/minute sliding",
}

Hit = Callable[[str], Any]
_runs = itertools.count()


def new_keys(hits_each: int) -> list[str]:
    run = next(_runs)
    return [f"user:{run}:{number}" for number in range(KEYS)] * hits_each


def on_one_thread(hit: Hit, keys: list[str]) -> None:
    for key in keys:
        if not hit(key):
            raise RuntimeError("a hit was denied")


async def on_tasks(hit: Callable[[str], Awaitable[object]], keys: list[str]) -> None:
    async def task(share: list[str]) -> None:
        for key in share:
            if not await hit(key):
                raise RuntimeError("a hit was denied")

    await asyncio.gather(*(task(keys[number::TASKS]) for number in range(TASKS)))


def measure(
    hits: dict[str, Hit], drive: Callable[[Hit, list[str]], None], hits_each: int, rounds: int
) -> dict[str, Any]:
    for hit in hits.values():
        drive(hit, new_keys(1))
    times: dict[str, list[float]] = {name: [] for name in hits}
    for _ in range(rounds):
        for name, hit in hits.items():
            keys = new_keys(hits_each)
            # The memory storage sweeps on a thread, which must not run into the next contender's time.
            time.sleep(0.1)
            started = time.perf_counter()
            drive(hit, keys)
            times[name].append((time.perf_counter() - started) / len(keys) * 1e6)
    return times


def contenders(strategy: Any, limit: str, limiter: Any, their_storage: object, our_storage: object) -> dict[str, Hit]:
    theirs, ours = strategy(their_storage), strategy(our_storage)
    return {
        "limits": lambda key: theirs.hit(ITEM, key),
        "limiter": lambda key: limiter.hit(key, limit),
        "storage": lambda key: ours.hit(ITEM, key),
    }


def main(node_url: str, redis_url: str, rounds: int) -> None:
    our_uri = node_url.replace("redis://", "tollgate://")
    loop = asyncio.new_event_loop()
    cases = []

    def on_the_loop(hit: Hit, keys: list[str]) -> None:
        loop.run_until_complete(on_tasks(hit, keys))

    for name, limit in EQUIVALENTS.items():
        strategy = limits.strategies.STRATEGIES[name]
        storages = storage_from_string("memory://"), storage_from_string("tollgate://")
        times = measure(contenders(strategy, limit, Limiter(), *storages), on_one_thread, 20, rounds)
        cases.append({"setting": "in the process", "strategy": name, **times})

    for name, limit in EQUIVALENTS.items():
        strategy = limits.strategies.STRATEGIES[name]
        # A fallback would be faster than the node, so there is none.
        limiter = Limiter(node_url, timeout=10, on_failure="raise")
        storages = storage_from_string(redis_url), storage_from_string(our_uri)
        times = measure(contenders(strategy, limit, limiter, *storages), on_one_thread, 2, rounds)
        cases.append({"setting": "on a server, from one thread", "strategy": name, **times})

    for name, limit in EQUIVALENTS.items():
        async_strategy = limits.aio.strategies.STRATEGIES[name]
        async_limiter = AsyncLimiter(node_url, timeout=10, on_failure="raise")
        storages = storage_from_string(f"async+{redis_url}"), storage_from_string(f"async+{our_uri}")
        times = measure(contenders(async_strategy, limit, async_limiter, *storages), on_the_loop, 4, rounds)
        cases.append({"setting": f"on a server, from {TASKS} tasks", "strategy": name, **times})

    print(json.dumps(cases))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
