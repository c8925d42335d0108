"""What the forwarding port costs."""

import subprocess
from collections.abc import Sequence
from statistics import median

from harness import servers, tools
from harness.clusters import Cluster

from . import contenders

DEPTH, KEYS, HITS = 64, 100_000, 2_000_000


def load(port: int, key: str) -> None:
    generator = ["taskset", "-c", str(contenders.LOAD_CORE), tools.conda("redis-benchmark"), "-q", "-p", str(port)]
    sizes = ["-c", "50", "-P", str(DEPTH), "-r", str(KEYS), "-n", str(HITS)]
    hit = ["RL.HIT", key, "token", "100", "1d"]
    subprocess.run([*generator, *sizes, *hit], check=True, capture_output=True, timeout=900)


def decisions(nodes: Sequence[servers.Server]) -> int:
    return sum(int(node.info("allowed_hits")) + int(node.info("denied_hits")) for node in nodes)


def per_cpu_second(nodes: Sequence[servers.Server], port: int, key: str) -> float:
    decided, spent = decisions(nodes), sum(node.cpu_seconds() for node in nodes)
    load(port, key)
    return (decisions(nodes) - decided) / (sum(node.cpu_seconds() for node in nodes) - spent)


def own_tag(node: servers.Server) -> int:
    """A hash tag of one of the node's slots. Random tags would make nearly every direct hit a new key."""
    ranges = [(first, last) for first, last, owner in node.call("CLUSTER", "SLOTS") if owner[1] == node.port]
    slots = {tag: node.call("CLUSTER", "KEYSLOT", tag) for tag in range(100)}
    return next(tag for tag, slot in slots.items() if any(first <= slot <= last for first, last in ranges))


def compare(replicas: int, rounds: int) -> list[str]:
    forward_port = servers.free_port()
    with Cluster("--replicas", str(replicas), build="release") as cluster:
        for flags in [["--forward-port", str(forward_port)], [], []]:
            cluster.start(*flags, core=contenders.SERVER_CORE)
        cluster.settle()
        nodes = cluster.nodes
        own_key = f"{{{own_tag(nodes[0])}}}:__rand_int__"
        direct, forwarded = [], []
        # The first round fills the stores, and is not counted.
        for _ in range(rounds + 1):
            direct.append(per_cpu_second(nodes, nodes[0].port, own_key))
            forwarded.append(per_cpu_second(nodes, forward_port, "any:__rand_int__"))
    rates = [median(direct[1:]), median(forwarded[1:])]
    return [str(replicas), *(f"{rate / 1e6:.2f}" for rate in rates), f"{rates[1] / rates[0]:.0%}"]


def run(rounds: int) -> None:
    contenders.print_table(
        f"Millions of decisions per CPU-second, over all three nodes of a cluster, at depth {DEPTH}",
        ["replicas", "direct", "forwarded", "share"],
        (compare(replicas, rounds) for replicas in [0, 1]),
    )
