"""Reservations in a cluster: through failovers, hand-overs and restarts, and on the forwarding port."""

import itertools
import re
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import resp, servers
from harness.clusters import Cluster, keys_served_by

from .cluster_promises import wait_for_followers
from .forwarding import pipeline, relay, start

KEYS = [f"key:{number}" for number in range(40)]
PLACES = 10
LIMIT = 1_000_000


def on_each_key(cluster: Cluster, command: str) -> resp.Reply:
    """Runs a command with each key in place of {key}. All must give one reply, which is returned."""
    replies = cluster.pipeline([command.format(key=key).split() for key in KEYS])
    assert replies == [replies[0]] * len(KEYS), (command, replies)
    return replies[0]


def set_clocks(cluster: Cluster, ms: int) -> None:
    for node in cluster.nodes:
        node.call("RL.CLOCK", "SET", ms)


def check_places_and_ids_outlive_a_kill_and_a_restart_of_every_node() -> None:
    hit = "RL.HIT {key} concurrent 4 1m AND log 100 1h UNITS 10 AND token 100 400d UNITS 10 ID "

    def remaining() -> resp.Reply:
        return on_each_key(cluster, "RL.PEEK {key} concurrent 4 1m AND log 100 1h AND token 100 400d ALL")[7::4]

    with Cluster("--manual-clock") as cluster:

        def start_nodes(names: str) -> None:
            for name in names:
                cluster.start("--data-dir", str(cluster.folder / name))
            cluster.settle()

        start_nodes("abc")
        for name in ["settled", "cancelled", "renewed", "lapsed"]:
            assert on_each_key(cluster, hit + name)[0] == 1
        # These reach the followers as changes to keys that they have already.
        wait_for_followers(cluster)
        assert on_each_key(cluster, "RL.SETTLE {key} settled log 100 1h UNITS 4") == 1
        assert on_each_key(cluster, "RL.RENEW {key} renewed 10m") == 1
        wait_for_followers(cluster)

        victim = max(cluster.nodes, key=lambda node: len(keys_served_by(node, KEYS)))
        victim.kill()
        cluster.settle()
        assert on_each_key(cluster, hit + "cancelled")[0] == 1
        assert on_each_key(cluster, "RL.SETTLE {key} settled") == 0
        assert remaining() == [1, 66, 60]
        assert on_each_key(cluster, "RL.CANCEL {key} cancelled") == 1
        assert remaining() == [2, 76, 70]

        # The nodes come back on new ports, so the keys have new owners. The victim's snapshot is stale.
        survivors = [name for name, node in zip("abc", cluster.started, strict=True) if node is not victim]
        stopping = cluster.nodes
        for node in stopping:
            node.process.terminate()
        assert [node.process.wait(60) for node in stopping] == [0, 0]
        start_nodes("".join(survivors))
        assert on_each_key(cluster, hit + "lapsed")[0] == 1
        assert remaining() == [2, 76, 70]

        set_clocks(cluster, 60_000)
        assert on_each_key(cluster, "RL.CANCEL {key} lapsed") == 0
        assert remaining() == [3, 76, 70]
        assert on_each_key(cluster, "RL.SETTLE {key} renewed log 100 1h UNITS 0") == 1
        assert remaining() == [4, 86, 70]


class Holders:
    """The places that clients hold on each key: from a hit's reply until they send its settlement."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.held: Counter[str] = Counter()
        self.admitted: Counter[str] = Counter()
        self.most_held = 0

    def take(self, keys: Sequence[str]) -> None:
        with self.lock:
            self.held.update(keys)
            self.admitted.update(keys)
            self.most_held = max([self.most_held, *self.held.values()])

    def free(self, keys: Sequence[str]) -> None:
        with self.lock:
            self.held.subtract(keys)


def run_until_served(store: resp.Connection, commands: Sequence[str]) -> list[resp.Reply]:
    """On a busy machine, a hand-over can outlast the forwarding port's patience."""
    replies = pipeline(store, commands)
    for index, command in enumerate(commands):
        while isinstance(replies[index], str):
            assert replies[index].endswith("did not run."), replies[index]
            [replies[index]] = pipeline(store, [command])
    return replies


def race_for_places(port: int, worker: int, holders: Holders, stop: threading.Event) -> None:
    """Asks for two places on each key, and keeps those that it gets until it has asked again."""

    def settle(places: Sequence[tuple[str, str]]) -> None:
        holders.free([key for key, _ in places])
        assert run_until_served(store, [f"RL.SETTLE {key} {name}" for key, name in places]) == [1] * len(places)

    held: list[tuple[str, str]] = []
    with resp.Connection(port) as store:
        for turn in itertools.count():
            wanted = [(key, f"{worker}:{turn}:{number}") for key in KEYS for number in range(2)]
            hits = [f"RL.HIT {key} concurrent {PLACES} 1h AND log {LIMIT} 1h ID {name}" for key, name in wanted]
            replies = run_until_served(store, hits)
            won = [place for place, reply in zip(wanted, replies, strict=True) if reply[0] == 1]
            holders.take([key for key, _ in won])
            settle(held)
            held = won
            if stop.is_set():
                return settle(held)


def check_ten_places_never_hold_eleven_through_a_join_and_a_leave() -> None:
    holders, stop = Holders(), threading.Event()
    with Cluster() as cluster, ThreadPoolExecutor(8) as pool:
        ports = start(cluster, 2)
        workers = [pool.submit(race_for_places, ports[worker % 2], worker, holders, stop) for worker in range(8)]
        try:
            servers.wait_for("the places to fill", lambda: holders.most_held >= PLACES)
            [visitor] = cluster.grow(1)
            assert keys_served_by(visitor, KEYS)
            visitor.process.terminate()
            assert visitor.process.wait(60) == 0
        finally:
            stop.set()
        for worker in workers:
            worker.result()
        assert holders.most_held == PLACES
        for key in KEYS:
            peek = cluster.call("RL.PEEK", key, "concurrent", PLACES, "1h", "AND", "log", LIMIT, "1h", "ALL")
            assert peek[7::4] == [PLACES, LIMIT - holders.admitted[key]], key


def check_the_forwarding_port_takes_every_new_command() -> None:
    with Cluster("--manual-clock") as cluster, resp.Connection(start(cluster, 2)[0]) as store:
        assert 0 < len(keys_served_by(cluster.nodes[0], KEYS)) < len(KEYS)
        for key in KEYS:
            user = f"{{{key}}}:ann"
            hit = f"RL.HIT {key} concurrent 2 30s AND KEY {user} log 9 1h UNITS 4"
            transcript = [
                (f"{hit} ID a ALL", [1, 2, 1, 0, 30_000, 1, 2, 1, 0, 30_000, 9, 5, 0, 3_600_000]),
                (f"{hit} ID b", [1, 2, 0, 0, 30_000, 1]),
                (f"RL.RENEW {key} a 1m", 1),
                (f"RL.SETTLE {user} a log 9 1h COST 1", 1),
                (f"RL.CANCEL {key} b", 1),
                (f"RL.CANCEL {key} b", 0),
                (f"RL.PEEK {key} concurrent 2 30s", [1, 2, 1, 0, 60_000, 1]),
                (f"RL.PEEK {user} log 9 1h", [1, 9, 4, 0, 3_600_000, 1]),
                ("MULTI", "OK"),
                (f"RL.SETTLE {key} a", "QUEUED"),
                (f"RL.CANCEL {user} b", "QUEUED"),
                ("EXEC", [1, 1]),
            ]
            assert pipeline(store, [command for command, _ in transcript]) == [reply for _, reply in transcript]

        # The keys are now unused. A hit that repeats the one before, but for its first key, is checked too.
        assert pipeline(store, ["RL.HIT {elsewhere} log 9 1h AND KEY elsewhere log 9 1h"])[0][0] == 1
        for command in ["RL.HIT", "RL.PEEK"]:
            refusals = pipeline(store, [f"{command} {key} log 9 1h AND KEY elsewhere log 9 1h" for key in KEYS])
            assert all(str(refusal).startswith("CROSSSLOT") for refusal in refusals), refusals
        assert store.call("EXISTS", *KEYS) == 0
        assert store.call("RL.PEEK", "elsewhere", "log", 9, "1h")[2] == 8


def check_the_forwarding_port_resends_only_a_hit_with_an_id() -> None:
    """The owner is behind a relay, which closes the connection in place of passing on a decision."""
    replies_to_lose = 0

    def lose_replies(data: bytes) -> None:
        nonlocal replies_to_lose
        if replies_to_lose > 0 and b"*6\r\n:1\r\n" in data:
            replies_to_lose -= 1
            raise ConnectionAbortedError

    owner_port = servers.free_port()
    with Cluster() as cluster, relay(owner_port, lose_replies) as advertised:
        owner = cluster.start("--advertise", f"127.0.0.1:{advertised}", port=owner_port)
        with resp.Connection(start(cluster, 1)[0]) as store:
            key = keys_served_by(owner, KEYS)[0]
            hit = f"RL.HIT {key} log 9 1h"

            replies_to_lose = 2
            assert store.call(*hit.split(), "ID", "a")[:3] == [1, 9, 8]
            assert replies_to_lose == 0

            for command, lost_count, remaining in [(hit, 1, 7), (f"{hit} ID b", LIMIT, 6)]:
                replies_to_lose = lost_count
                [reply] = pipeline(store, [command])
                assert re.fullmatch("TRYAGAIN .* may have run.", str(reply)), reply
                assert owner.call("RL.PEEK", key, "log", 9, "1h")[2] == remaining
