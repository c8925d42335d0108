"""State that a release cannot hold: reservations, plain counters, and windows with a start or of a year."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import builds, resp, servers
from harness.clusters import Cluster, keys_served_by

KEYS = [f"key:{number}" for number in range(100)]
NEW_WRITES = [
    "RL.HIT {key} log 9 1h ID a",
    "RL.HIT {key} concurrent 9 1h ID b",
    "RL.HIT {key} fixed 9 1d START 2026-01-14T09:30:00Z",
    "RL.CHARGE {key} fixed 9 year",
    "INCR {{{key}}}:plain",
]


def for_keys(command: str, keys: Sequence[str]) -> list[list[str]]:
    return [command.format(key=key).split() for key in keys]


def try_new_writes(node: servers.Server) -> set[str]:
    """Whether the node takes or refuses them. They go to one of its own keys."""
    key = keys_served_by(node, [f"probe:{number}" for number in range(100)])[0]
    outcomes = set()
    for reply in node.pipeline([write.format(key=key).split() for write in NEW_WRITES]):
        if isinstance(reply, resp.ReplyError):
            assert str(reply).startswith("ERR upgrade needed:"), reply
            outcomes.add("refused")
        else:
            outcomes.add("taken")
    return outcomes


def check_new_features_wait_for_the_last_released_node(release: str) -> None:
    with Cluster(build=release) as cluster:
        leaver, victim = cluster.grow(2)
        cluster.build = "dev"
        upgraded = cluster.grow(2)
        assert [try_new_writes(node) for node in upgraded] == [{"refused"}] * 2
        assert cluster.total("served_keys") == 0

        # ALL and KEY leave only state that the release can hold.
        key = keys_served_by(upgraded[0], KEYS)[0]
        [hit] = for_keys("RL.HIT {key} log 9 1h AND KEY {{{key}}}:ann log 5 1h ALL", [key])
        assert cluster.call(*hit, via=upgraded[0])[7::4] == [8, 4]

        leaver.process.terminate()
        assert leaver.process.wait(60) == 0
        cluster.settle()
        assert [try_new_writes(node) for node in upgraded] == [{"refused"}] * 2

        victim.kill()
        cluster.settle()
        assert [try_new_writes(node) for node in upgraded] == [{"taken"}] * 2


def check_a_released_node_that_joins_gets_the_plain_limits(release: str) -> None:
    peeks = for_keys("RL.PEEK {key} log 9 1h AND token 9 400d", KEYS)
    with Cluster() as cluster:
        upgraded = cluster.grow(2)
        cluster.pipeline(for_keys("RL.HIT {key} token 9 400d COST 2", KEYS))
        for write in NEW_WRITES:
            cluster.pipeline(for_keys(write, KEYS))
        repeated = for_keys("RL.HIT {key} fixed 9 1d START first", KEYS)
        cluster.pipeline(repeated)
        cluster.build = release
        [released] = cluster.grow(1)
        # A node does not parse a request that repeats an earlier one, and must refuse it even so.
        for node in upgraded:
            assert all(isinstance(reply, resp.ReplyError) for reply in node.pipeline(repeated))
        assert [try_new_writes(node) for node in upgraded] == [{"refused"}] * 2
        assert {peek[2] for peek in cluster.pipeline(peeks)} == {7}

        # The release follows keys that still have new state, and is sent their changes.
        kept = [key for node in upgraded for key in keys_served_by(node, KEYS)]
        assert 0 < len(kept) < len(KEYS)
        assert set(cluster.pipeline(for_keys("RL.SETTLE {key} b", kept))) == {1}
        assert {hit[2] for hit in cluster.pipeline(for_keys("RL.HIT {key} log 9 1h COST 3", KEYS))} == {5}
        for node in cluster.nodes:
            assert "no link to a peer" not in node.output() and "closing a peer's link" not in node.output()

        for node in upgraded:
            node.process.terminate()
        assert [node.process.wait(60) for node in upgraded] == [0, 0]
        cluster.settle()
        assert {peek[2] for peek in released.pipeline(peeks)} == {5}


def check_a_snapshot_with_new_state_is_refused_and_kept(release: str) -> None:
    for write in NEW_WRITES:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--manual-clock", "--data-dir", folder]
            with servers.node(*flags, build="dev") as node:
                node.call("RL.HIT", "old", "log", 9, "400d")
                node.call(*write.format(key="new").split())
            saved = {path: path.read_bytes() for path in Path(folder).iterdir()}
            command = [builds.tollgate(release), "serve", "--port", "0", *flags]
            start = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert start.returncode != 0 and "it has format version 2" in start.stderr, (write, start.stderr)
            assert {path: path.read_bytes() for path in saved} == saved

            # Once the new state has gone, the release opens the snapshot again.
            with servers.node(*flags, build="dev") as node:
                assert node.call("DEL", "new", "{new}:plain") == 1
            with servers.node(*flags, build=release) as node:
                assert node.call("RL.PEEK", "old", "log", 9, "400d")[2] == 8
