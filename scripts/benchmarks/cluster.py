"""What joins, leaves, crashes and replicas cost."""

import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from harness import builds
from harness.clusters import Cluster, failover_seconds, keys_served_by
from harness.servers import Server

from . import contenders, large_keys
from .workloads import MIXED, SIMPLE, Workload

KEYS = 3_000_000


def hit(prefix: str) -> list[str]:
    return ["RL.HIT", f"{prefix}:__rand_int__", "token", "100", "1d"]


def under_load(cluster: Cluster, event: Callable[[], object]) -> list[float]:
    """Seconds until the cluster has settled, hits lost, fallbacks, the slowest call and the longest outage."""
    command = [builds.load_generator(), "steady", cluster.nodes[0].url()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
        time.sleep(1)
        started = time.monotonic()
        event()
        cluster.settle()
        took = time.monotonic() - started
        time.sleep(2)
        acknowledged, counted, *rest = map(float, load.communicate()[0].split())
    return [took, acknowledged - counted, *rest]


def changes(rounds: int) -> None:
    def leave() -> None:
        cluster.nodes[-1].process.terminate()
        cluster.nodes[-1].process.wait()

    events: dict[str, Callable[[], object]] = {
        "a fourth node joins": lambda: cluster.start(),
        "it leaves": leave,
        "one of three is killed": lambda: cluster.nodes[-1].kill(),
        "a third joins": lambda: cluster.start(),
    }
    results: dict[str, list[list[float]]] = {name: [] for name in events}
    with Cluster(build="release") as cluster:
        contenders.fill(cluster.grow(1)[0], hit("key"), KEYS)
        cluster.grow(2)
        for _ in range(rounds):
            for name, event in events.items():
                results[name].append(under_load(cluster, event))
        longest_hold = max(int(node.info("longest_hold_ms")) for node in cluster.nodes)
    contenders.print_table(
        "Changes to a cluster of 3 million keys, under 10,000 hits a second: the worst of each figure",
        [
            "",
            "settled after, s",
            "hits lost",
            "fallbacks",
            "slowest call, ms",
            "longest wait for a key's next answer, ms",
        ],
        (
            [name, *(f"{round(max(column, key=abs), 1):g}" for column in zip(*rows, strict=True))]
            for name, rows in results.items()
        ),
    )
    print(f"\nThe longest hold that a node measured: {longest_hold} ms")


def failover(rounds: int) -> None:
    faults = {"its process is killed": signal.SIGKILL, "it goes silent": signal.SIGSTOP}
    seconds: dict[str, list[float]] = {name: [] for name in faults}
    with Cluster(build="release") as cluster:
        cluster.grow(2)
        for _ in range(rounds):
            for name, fault in faults.items():
                [victim] = cluster.grow(1)
                seconds[name].append(failover_seconds(cluster, victim, partial(victim.process.send_signal, fault)))
                victim.kill()
                cluster.settle()
    contenders.print_table(
        "Seconds until the keys of one of three nodes are served again",
        ["", "median", "worst"],
        ([name, f"{median(times):.2f}", f"{max(times):.2f}"] for name, times in seconds.items()),
    )


def tagged(workload: Workload) -> Workload:
    """With one tag on all the keys, one node owns them and the other follows it."""
    return replace(workload, ours=[plan.replace("{key}", "{k}{key}") for plan in workload.ours])


def owner_first(cluster: Cluster) -> list[Server]:
    for _ in range(2):
        cluster.start(core=contenders.SERVER_CORE)
    cluster.settle()
    return sorted(cluster.nodes, key=lambda node: not keys_served_by(node, ["{k}"]))


def compare_replicas(workload: Workload, rounds: int) -> list[str]:
    hits = 2_000_000
    with (
        Cluster("--replicas", "0", build="release") as plain,
        Cluster("--replicas", "1", build="release") as replicated,
    ):
        clusters = [owner_first(plain), owner_first(replicated)]
        for owner, _ in clusters:
            workload.fill(owner, workload.ours)
        runs = [[workload.micros_per_hit(nodes, workload.ours, hits, 64) for nodes in clusters] for _ in range(rounds)]
    alone, with_replica = (median(micros) for micros in zip(*runs, strict=True))
    return [f"{alone:.3g}", f"{with_replica:.3g}", f"{median(both / one for one, both in runs):.2f}"]


def replica_cost(rounds: int) -> None:
    contenders.print_table(
        "Microseconds of CPU per decision at depth 64, over both nodes of a cluster",
        ["", "no replicas", "one replica", "multiple"],
        ([name, *compare_replicas(tagged(it), rounds)] for name, it in {"mixed": MIXED, "simple": SIMPLE}.items()),
    )


def run(rounds: int) -> None:
    changes(rounds)
    failover(rounds)
    replica_cost(rounds)
    large_keys.run(rounds)
