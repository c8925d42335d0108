"""Latency at a steady rate while a node does its heaviest work, beside an idle node's."""

import tempfile
import threading
from typing import Any

from harness import servers

from . import contenders

RATE, KEYS = 200_000, 10_000_000


def row(name: str, node: servers.Server, idle: servers.Server, seconds: int, *flags: object) -> list[str]:
    report: dict[str, Any] = contenders.bench(
        node, "--rate", RATE, "--duration", f"{seconds}s", "--connections", 1, "--idle", idle.url(), *flags
    )
    figures = [report[which][figure] for which in ["latency_ms", "idle_ping_ms"] for figure in ["p50", "p99", "max"]]
    return [name, *(f"{ms:.2f}" for ms in figures)]


def run(_rounds: int) -> None:
    # On the other core, or it would wait for the busy node, and our stalls would pass for the machine's.
    with tempfile.TemporaryDirectory() as folder, servers.node("--threads", "1", core=contenders.LOAD_CORE) as idle:
        rows, everywhere = [], ["--keys", KEYS, "--limit", "1000/400d fixed"]
        with contenders.node() as node:
            rows.append(row("growing to 10 million keys", node, idle, KEYS // RATE, *everywhere, "--sequential"))
            rows.append(row("steady, over 10 million keys", node, idle, 15, *everywhere))
        with contenders.node("--data-dir", folder) as node:
            contenders.bench(
                node, *everywhere, "--sequential", "--rate", 5 * RATE, "--duration", f"{KEYS // RATE // 5}s"
            )
            saving = threading.Timer(1, node.call, ["SAVE"])
            saving.start()
            rows.append(row("saving them", node, idle, 15, *everywhere))
            saving.join()
            node.kill()
        with contenders.node("--manual-clock") as node:
            contenders.fill(node, ["RL.HIT", contenders.KEY, "fixed", "1", "1s"], KEYS)
            threading.Timer(1, node.call, ["RL.CLOCK", "SET", 1000]).start()
            rows.append(row("expiring them all at once", node, idle, 15, "--keys", 1000))
            if node.call("DBSIZE") > 1000:
                raise RuntimeError("the keys outlasted the measurement")
        with contenders.node("--max-memory", "480mb") as node:
            contenders.fill(node, ["RL.HIT", contenders.KEY, "fixed", "1000", "400d"], KEYS - 500_000)
            rows.append(row("evicting, with every key new", node, idle, 15, *everywhere, "--sequential"))
            if node.info("evicted_keys") == "0":
                raise RuntimeError("nothing was evicted")
    contenders.print_table(
        "Milliseconds, at 200,000 decisions a second",
        ["", "p50", "p99", "max", "idle PING p50", "p99", "max"],
        rows,
    )
