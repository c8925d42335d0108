"""Latency at a steady rate while a node does its heaviest work, beside an idle node's."""

import tempfile
import threading
from collections.abc import Iterator
from typing import Any

from harness import resp, servers

from . import contenders
from .stalls import StallWatch

RATE = 200_000
SIZES = [10_000_000, 100_000_000]
# This many of the keys come at the steady rate, after a quick fill with the rest.
GROWING_KEYS = 10_000_000
BYTES_PER_KEY = 45
HIT = ["RL.HIT", contenders.KEY, "fixed", "1000", "400d"]
LIMIT = ["--limit", "1000/400d fixed"]
# With these, `tollgate bench` names the keys that a fill makes, or as many others of the same length.
FILLED_KEYS, NEW_KEYS, NEWER_KEYS = (["--prefix", prefix] for prefix in ["key:00", "new:00", "end:00"])
DAY_MS = 86_400_000


def row(name: str, node: servers.Server, idle: servers.Server, seconds: int, *flags: object) -> list[str]:
    with StallWatch(node) as watch:
        report: dict[str, Any] = contenders.bench(
            node, "--rate", RATE, "--duration", f"{seconds}s", "--connections", 1, "--idle", idle.url(), *LIMIT, *flags
        )
    own, machine = report["latency_ms"], report["idle_ping_ms"]
    figures = [own["p50"], own["p99"], own["max"], watch.longest_ms, machine["p99"], machine["max"]]
    return [name, *(f"{ms:.2f}" for ms in figures)]


def life_cycle(keys: int, idle: servers.Server) -> Iterator[list[str]]:
    new_keys = ["--keys", keys, "--sequential"]
    filled = keys - GROWING_KEYS
    with contenders.node("--manual-clock", "--max-memory", str(keys * BYTES_PER_KEY)) as node:
        if filled:
            contenders.fill(node, HIT, filled)
        yield row("growing", node, idle, GROWING_KEYS // RATE, *new_keys, *NEW_KEYS)
        yield row("steady", node, idle, 15, "--keys", filled or keys, *(FILLED_KEYS if filled else NEW_KEYS))

        contenders.load(node, [word.replace("key:", "top:") for word in HIT], keys // 20, keys, "-P", "50")
        evicted = int(node.info("evicted_keys"))
        yield row("evicting, with every key new", node, idle, 15, *new_keys, *NEWER_KEYS)
        if int(node.info("evicted_keys")) - evicted < 10 * RATE:
            raise RuntimeError("too few keys were evicted")

        threading.Timer(1, node.call, ["RL.CLOCK", "SET", 400 * DAY_MS]).start()
        yield row("expiring them all at once", node, idle, 10 + keys // 4_000_000, "--keys", 1000)
        if node.call("DBSIZE") > 1000:
            raise RuntimeError("the keys outlasted the measurement")


def saving(keys: int, idle: servers.Server) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, contenders.node("--data-dir", folder) as node:
        contenders.fill(node, HIT, keys)
        with resp.Connection(node.port) as saver:
            # Nothing waits for the reply, since a large snapshot outlasts the measurement.
            threading.Timer(1, saver.socket.sendall, [resp.encode(["SAVE"])]).start()
            figures = row("saving", node, idle, 15, "--keys", keys, *FILLED_KEYS)
        node.kill()
    return figures


def run(_rounds: int) -> None:
    # On the other core, or it would wait for the busy node, and our stalls would pass for the machine's.
    with servers.node("--threads", "1", core=contenders.LOAD_CORE) as idle:
        for keys in SIZES:
            contenders.print_table(
                f"Milliseconds, at {RATE:,} decisions a second over {keys // 1_000_000} million keys",
                ["", "p50", "p99", "max", "the node's own longest stall", "idle PING p99", "max"],
                [*life_cycle(keys, idle), saving(keys, idle)],
            )
