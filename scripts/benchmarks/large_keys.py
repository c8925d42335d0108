"""What a crash and a leave cost an ordinary key, while large keys on the same node keep changing."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from harness import resp, servers
from harness.clusters import Cluster, keys_served_by

from . import contenders

# One tag, so that one node owns all the keys and the other follows it.
KEYS = [f"{{k}}{number}" for number in range(400)]
LOG_ENTRIES = 30_000
COUNTERS = 1000
LIMIT = ["log", 10**9, "1d"]
LINES_PER_DECISION = 7
# 4,400 changes a second.
CHANGES_PER_BATCH, BATCH_INTERVAL_S = 44, 0.01
LOAD_S = 5
LAG = "tollgate_cluster_follower_lag_seconds"


def counter_hit(key: str, counter: int) -> resp.Command:
    return ["RL.HIT", key, "token", 1000, "400d", "AS", counter]


def fill_logs(owner: servers.Server) -> None:
    """Hits that a node reads together share an entry, so each round waits for its replies."""
    hits = b"".join(resp.encode(["RL.HIT", key, *LIMIT]) for key in KEYS)
    with resp.Connection(owner.port) as connection:
        for _ in range(LOG_ENTRIES):
            connection.socket.sendall(hits)
            lines = 0
            while lines < len(KEYS) * LINES_PER_DECISION:
                replies = connection.socket.recv(1 << 16)
                assert replies.strip(b"*:0123456789\r\n") == b"" != replies, replies[:200]
                lines += replies.count(b"\n")


def fill_counters(owner: servers.Server) -> None:
    for key in KEYS:
        owner.pipeline([counter_hit(key, counter) for counter in range(COUNTERS)])
    assert len(owner.call("RL.INSPECT", KEYS[-1])) == COUNTERS


def log_changes() -> Iterator[resp.Command]:
    for command in itertools.cycle(["RL.HIT", "RL.REFUND"]):
        yield from ([command, key, *LIMIT] for key in KEYS)


def counter_changes() -> Iterator[resp.Command]:
    for counter in itertools.cycle(range(COUNTERS)):
        yield from (counter_hit(key, counter) for key in KEYS)


@dataclass
class Outcome:
    changes_per_second: float
    longest_lag_ms: float
    exit_s: float
    lost_ms: float


def send_until_gone(owner: servers.Server, changes: Iterable[resp.Command], probe: str) -> list[float]:
    """Each batch ends with a hit on `probe`. Gives the times at which those were acknowledged."""
    acknowledged = []
    started = time.monotonic()
    with suppress(OSError), resp.Connection(owner.port) as connection:
        for number in itertools.count():
            time.sleep(max(0, started + number * BATCH_INTERVAL_S - time.monotonic()))
            replies = connection.pipeline([*itertools.islice(changes, CHANGES_PER_BATCH), ["RL.HIT", probe, *LIMIT]])
            if isinstance(replies[-1], resp.ReplyError):
                break
            acknowledged.append(time.monotonic())
    return acknowledged


def owner_of_keys(cluster: Cluster) -> servers.Server:
    return next(node for node in cluster.nodes if keys_served_by(node, KEYS[:1]))


def stop_owner(cluster: Cluster, changes: Iterable[resp.Command], is_kill: bool) -> Outcome:
    owner, probe = owner_of_keys(cluster), "{k}probe"
    owner.call("DEL", probe)
    with ThreadPoolExecutor() as pool:
        load = pool.submit(send_until_gone, owner, changes, probe)
        try:
            lags = []
            started = time.monotonic()
            while time.monotonic() < started + LOAD_S:
                lags.append(owner.metric(LAG))
                time.sleep(0.02)
            stopped = time.monotonic()
            if not is_kill:
                owner.process.terminate()
                assert owner.process.wait(60) == 0
        finally:
            owner.kill()
        exit_s = time.monotonic() - stopped
        acknowledged = load.result()
    cluster.settle()
    [counter] = cluster.call("RL.INSPECT", probe)
    lost = acknowledged[counter[counter.index("used") + 1] :]
    assert cluster.call("DBSIZE") == len(KEYS) + 1
    # With its old address, the node gets its slots back.
    cluster.start(port=owner.port)
    cluster.settle()
    return Outcome(
        changes_per_second=len(acknowledged) * CHANGES_PER_BATCH / (acknowledged[-1] - acknowledged[0]),
        longest_lag_ms=max(lags) * 1000,
        exit_s=exit_s,
        lost_ms=(lost[-1] - lost[0] + BATCH_INTERVAL_S) * 1000 if lost else 0,
    )


def measure(fill: Callable[[servers.Server], None], changes: Iterable[resp.Command], rounds: int) -> Sequence[str]:
    with Cluster(build="release") as cluster:
        cluster.grow(2)
        fill(owner_of_keys(cluster))
        cluster.settle()
        kills = [stop_owner(cluster, changes, is_kill=True) for _ in range(rounds)]
        leaves = [stop_owner(cluster, changes, is_kill=False) for _ in range(rounds)]
    return [
        f"{min(outcome.changes_per_second for outcome in kills + leaves):,.0f}",
        f"{max(outcome.longest_lag_ms for outcome in kills + leaves):.0f}",
        f"{max(outcome.lost_ms for outcome in kills):.0f}",
        f"{max(outcome.lost_ms for outcome in leaves):.0f}",
        f"{max(outcome.exit_s for outcome in leaves):.1f}",
    ]


def run(rounds: int) -> None:
    contenders.print_table(
        "The owner of 400 large keys and one small key stops: the worst of each figure",
        ["", "changes a second", "lag metric, ms", "lost in a kill, ms", "lost in a leave, ms", "a leave takes, s"],
        [
            ["hits and refunds on logs of 30,000 entries", *measure(fill_logs, log_changes(), rounds)],
            ["hits on keys with 1,000 counters", *measure(fill_counters, counter_changes(), rounds)],
        ],
    )
