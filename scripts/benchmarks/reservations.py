"""Whether a reserved hit or a settlement costs more on a key that has many reservations.

A key that stays near 10 reservations cannot take a long run of hits, or of settlements. To time the two apart, each
command of a batch therefore has a key of its own, with 10. The last column has them in turns, on a single key.
There a replica is never sent a reservation that ends within 20 ms, so it has little to do for the small key.
"""

import itertools
import random
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from harness import resp, servers
from harness.clusters import Cluster, keys_served_by

from . import contenders

FEW, MANY = 10, 100_000
BATCH = 2000
# A large key goes to its replica whole once in about MANY changes, and these batches include that.
BATCHES = MANY // BATCH // 2
# Long enough for the replica to apply a batch.
REPLICATION_S = 0.06
LEASE_S = 3600
ALGORITHMS = ["concurrent", "token", "log"]
LIMIT = 10**7


@dataclass(frozen=True)
class Workload:
    algorithm: str
    is_in_order: bool
    has_equal_leases: bool

    def labels(self) -> list[str]:
        order = "in order" if self.is_in_order else "at random"
        return [f"`{self.algorithm}`", order, "equal" if self.has_equal_leases else "mixed"]


class Key:
    """Makes the commands on one key, and knows its live reservations."""

    def __init__(self, name: str, workload: Workload, chance: random.Random):
        self.name, self.workload, self.chance = name, workload, chance
        self.ids = itertools.count()
        self.live: deque[int] = deque()

    def hit(self) -> resp.Command:
        self.live.append(next(self.ids))
        lease_s = LEASE_S if self.workload.has_equal_leases else self.chance.randrange(LEASE_S, 2 * LEASE_S)
        if self.workload.algorithm == "concurrent":
            return ["RL.HIT", self.name, "concurrent", LIMIT, lease_s, "ID", self.live[-1]]
        return ["RL.HIT", self.name, self.workload.algorithm, LIMIT, "400d", "ID", self.live[-1], "KEEP", lease_s]

    def settlement(self) -> resp.Command:
        """It gives back all that the hit took."""
        if not self.workload.is_in_order:
            index = self.chance.randrange(len(self.live))
            self.live[0], self.live[index] = self.live[index], self.live[0]
        command = ["RL.SETTLE", self.name, self.live.popleft()]
        if self.workload.algorithm == "concurrent":
            return command
        return [*command, self.workload.algorithm, LIMIT, "400d", "COST", 0]


class Meter:
    """Sends commands to an owner, and finds the CPU time that they add to its own and to its replica's."""

    def __init__(self, owner: servers.Server, replica: servers.Server):
        self.owner, self.nodes = owner, [owner, replica]
        before = [node.cpu_seconds() for node in self.nodes]
        time.sleep(2)
        self.idle_shares = [(node.cpu_seconds() - spent) / 2 for node, spent in zip(self.nodes, before, strict=True)]

    def send(self, connection: resp.Connection, commands: Sequence[resp.Command]) -> list[float]:
        started, before = time.monotonic(), [node.cpu_seconds() for node in self.nodes]
        for reply in connection.pipeline(commands):
            assert (reply[0] if isinstance(reply, list) else reply) == 1, reply
        time.sleep(REPLICATION_S)
        elapsed = time.monotonic() - started
        readings = zip(self.nodes, before, self.idle_shares, strict=True)
        return [node.cpu_seconds() - spent - idle_share * elapsed for node, spent, idle_share in readings]


def measure(meter: Meter, workload: Workload, size: int) -> list[list[float]]:
    """For the owner and for the replica: the microseconds for a hit, for a settlement, and for both in turns."""
    chance = random.Random(0)
    key_count = BATCH if size == FEW else 1
    keys = [Key(f"{{k}}{number}", workload, chance) for number in range(key_count)]
    batch_keys = keys * (BATCH // key_count)
    seconds = [[0.0] * 3 for _ in meter.nodes]
    with resp.Connection(meter.owner.port) as connection:

        def add(column: int, commands: Sequence[resp.Command]) -> None:
            for totals, spent in zip(seconds, meter.send(connection, commands), strict=True):
                totals[column] += spent

        connection.call("FLUSHALL")
        meter.send(connection, [key.hit() for key in keys for _ in range(size)])
        servers.wait_for("the replica", meter.owner.is_ready)
        for _ in range(BATCHES):
            add(1, [key.settlement() for key in batch_keys])
            add(0, [key.hit() for key in batch_keys])
        for _ in range(BATCHES):
            add(2, [command for _ in range(BATCH) for command in (keys[0].settlement(), keys[0].hit())])
        assert connection.call("RL.INSPECT", keys[0].name)[-1] == ["reservations", size]
    return [[total / (BATCHES * BATCH) * 1e6 for total in totals] for totals in seconds]


def compare(meter: Meter, workload: Workload, rounds: int) -> list[list[str]]:
    """A row for the owner's table, and one for the replica's."""
    runs = [{size: measure(meter, workload, size) for size in (FEW, MANY)} for _ in range(rounds)]
    rows = []
    for node in range(len(meter.nodes)):
        row = workload.labels()
        for column in range(3):
            few, many = (median(run[size][node][column] for run in runs) for size in (FEW, MANY))
            row.append(f"{few:.2f}, {many:.2f} ({many / few:.1f}x)")
        rows.append(row)
    return rows


def run(rounds: int, build: str = "release") -> None:
    workloads = itertools.starmap(Workload, itertools.product(ALGORITHMS, [True, False], [True, False]))
    with Cluster(build=build) as cluster:
        owner, replica = (cluster.start(core=contenders.SERVER_CORE) for _ in range(2))
        cluster.settle()
        if not keys_served_by(owner, ["{k}"]):
            owner, replica = replica, owner
        meter = Meter(owner, replica)
        rows = [compare(meter, workload, rounds) for workload in workloads]
    for node, title in enumerate(["The owner's", "The replica's"]):
        contenders.print_table(
            f"{title} CPU time in microseconds, with {FEW} reservations on a key and with {MANY:,}",
            ["limit", "settled", "leases", "a hit", "a settlement", "both, in turns on one key"],
            [pair[node] for pair in rows],
        )
