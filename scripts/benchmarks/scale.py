"""What a decision costs with ten times the keys, connections, threads or log entries."""

from statistics import median

from harness import servers

from . import contenders

TOKEN = ["--limit", "1000000/400d token"]


def cost(node: servers.Server, rounds: int, *flags: object) -> list[str]:
    """Decisions a second, and microseconds of the node's CPU for each."""
    results = []
    for _ in range(rounds):
        before, report = node.cpu_seconds(), contenders.bench(node, "--duration", "3s", *flags)
        results.append((report["per_second"], (node.cpu_seconds() - before) / report["decisions"] * 1e6))
    rate, micros = map(median, zip(*results, strict=True))
    return [f"{rate:,.0f}", f"{micros:.2f}"]


def run(rounds: int) -> None:
    rows = []
    with contenders.node() as node:
        for keys in [1_000_000, 10_000_000]:
            contenders.fill(node, ["RL.HIT", contenders.KEY, "token", "1000000", "400d", "COST", "1000"], keys)
            flags = [*TOKEN, "--prefix", "key:00", "--keys", keys]
            rows.append([f"{keys // 1_000_000} million keys", *cost(node, rounds, *flags, "--connections", 50)])
        rows.append(["the same, in pipelines of 256", *cost(node, rounds, *flags, "--pipeline", 256)])
        for count in [500, 5000]:
            rows.append([f"the same, from {count:,} connections", *cost(node, rounds, *flags, "--connections", count)])
        if node.call("DBSIZE") != keys:
            raise RuntimeError("the hits were not on the keys that were filled")
    for threads in [1, 8]:
        with servers.node("--threads", str(threads)) as node:
            flags = ["--keys", 1, "--connections", 16, "--limit", "1000000000/400d fixed"]
            rows.append([f"one key, with --threads {threads} on both cores", *cost(node, rounds, *flags)])
    for entries in [100, 1000, 10_000]:
        with contenders.node() as node:
            flags = ["--keys", 100, "--limit", f"{entries}/1s log"]
            rows.append([f"100 full logs of {entries:,} entries", *cost(node, rounds, *flags)])
    contenders.print_table("Flat out from `tollgate bench`", ["", "decisions a second", "µs of CPU each"], rows)
