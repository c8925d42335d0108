"""The two workloads that the headline figures are of, and how they are played."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness import servers

from . import contenders

DAY_S = 86_400
# The limits of the three plans. No run is long enough to use one up, or for a counter to expire.
PLANS = [(100, 3_000), (200, 10_000), (500, 50_000)]


@dataclass(frozen=True)
class Workload:
    keys: int
    shortest_key: int
    longest_key: int
    # The commands of one hit, for each plan.
    ours: Sequence[str]
    redis: Sequence[str]

    def fill(self, server: servers.Server, plans: Sequence[str]) -> None:
        self._play(server, plans, self.keys, "--in-order")

    def micros_per_hit(self, nodes: Sequence[servers.Server], plans: Sequence[str], hits: int, depth: int) -> float:
        """The CPU time of all the nodes, for each hit that is sent to the first."""
        before = sum(node.cpu_seconds() for node in nodes)
        self._play(nodes[0], plans, hits, "--depth", depth)
        return (sum(node.cpu_seconds() for node in nodes) - before) / hits * 1e6

    def _play(self, server: servers.Server, plans: Sequence[str], hits: int, *flags: object) -> None:
        keys = ["--keys", self.keys, "--shortest-key", self.shortest_key, "--longest-key", self.longest_key]
        contenders.generate("pipelines", f"127.0.0.1:{server.port}", "--hits", hits, *keys, *flags, *plans)


def increx(key: str, limit: int, days: int) -> str:
    return f"INCREX {key} BYINT 1 UBOUND {limit} EX {days * DAY_S} ENX"


SIMPLE = Workload(
    keys=1_000_000,
    shortest_key=16,
    longest_key=16,
    ours=["RL.HIT {key} token 100 1d"],
    redis=[increx("{key}", 100, 1)],
)
MIXED = Workload(
    keys=500_000,
    shortest_key=40,
    longest_key=60,
    ours=[f"RL.HIT {{key}} token {day} 1d AS api AND sliding {month} 30d AS quota" for day, month in PLANS],
    redis=[f"{increx('{key}:a', day, 1)}; {increx('{key}:q', month, 30)}" for day, month in PLANS],
)
