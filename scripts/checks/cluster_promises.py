"""Each row of the table of promises in docs/cluster.md, with real processes and a real etcd."""

import shutil
import signal
import time

from harness import resp, servers
from harness.clusters import Cluster
from harness.load import exact_load

ALGORITHMS = ["fixed", "log", "sliding", "token", "leaky"]
KEYS = 60
LIMIT = 1_000_000


def hit_all(cluster: Cluster, cost: int = 1, via: servers.Server | None = None) -> set[int]:
    """Hits every key, and gives the different usages that they then have."""
    replies = [cluster.call("RL.HIT", k, ALGORITHMS[k % 5], 99, "400d", "COST", cost, via=via) for k in range(KEYS)]
    return {99 - reply[2] for reply in replies}


def wait_for_followers(cluster: Cluster) -> None:
    """Changes are sent in one go, so the followers have all once they have a newer key from each node."""
    keys = sum(int(node.info("served_keys")) for node in cluster.nodes)
    markers = [f"marker:{time.monotonic()}:{n}" for n in range(100)]
    for marker in markers:
        cluster.call("RL.BAN", marker, "1h")
    cluster.wait_for_copies(keys + len(markers))


def check_replacing_every_node_and_growing_to_six_under_load_loses_and_doubles_nothing() -> None:
    with Cluster() as cluster:
        originals = cluster.grow(3)
        with exact_load(cluster):
            for index, node in enumerate(originals):
                node.process.terminate()
                assert node.process.wait(60) == 0
                cluster.start(port=node.port if index == 0 else None)
                cluster.settle()
            leavers = cluster.grow(3)
            for node in leavers:
                node.process.terminate()
            assert [node.process.wait(60) for node in leavers] == [0] * 3
            cluster.settle()


def check_with_no_replicas_a_planned_change_still_loses_nothing() -> None:
    with Cluster("--replicas", "0") as cluster:
        leaver = cluster.grow(2)[0]
        with exact_load(cluster):
            cluster.grow(1)
            leaver.process.terminate()
            assert leaver.process.wait(60) == 0


def check_a_killed_nodes_keys_are_served_by_its_followers() -> None:
    with Cluster() as cluster:
        victim = cluster.grow(3)[0]
        for usage, restarts in [(1, False), (2, True)]:
            assert hit_all(cluster) == {usage}
            wait_for_followers(cluster)
            victim.kill()
            if not restarts:
                cluster.settle()
            victim = cluster.start(port=victim.port)
            cluster.settle()
        assert hit_all(cluster) == {3}


def check_resets_refunds_and_long_logs_reach_the_follower() -> None:
    with Cluster("--manual-clock") as cluster:
        cluster.grow(2)
        owner = next(node for node in cluster.nodes if cluster.call("RL.BAN", "{k}", "1h") and node.call("DBSIZE"))
        with resp.Connection(owner.port) as connection:
            for step in range(1, 6):
                for node in cluster.nodes:
                    node.call("RL.CLOCK", "SET", step * 300)
                for _ in range(2000):
                    connection.call("RL.HIT", "{k}log", "log", LIMIT, 1, "COST", step)
                connection.call("RL.HIT", "{k}reset", "log", 9, "1h")
                if step == 3:
                    connection.call("RL.REFUND", "{k}log", "log", LIMIT, 1, "COST", 7000)
                wait_for_followers(cluster)
            connection.call("RL.RESET", "{k}reset")
            connection.call("RL.UNBAN", "{k}")
            probe = ["RL.PEEK", "{k}log", "log", 21_000, 1, "COST", 5000]
            expected = connection.call(*probe)
        wait_for_followers(cluster)
        owner.kill()
        cluster.settle()
        assert expected[0] == 0 and cluster.call(*probe) == expected
        assert cluster.call("EXISTS", "{k}", "{k}reset") == 0


def check_a_frozen_node_rejoins_unaided_and_overwrites_nothing() -> None:
    with Cluster() as cluster:
        frozen, *others = cluster.grow(3)
        hit_all(cluster, 50)
        wait_for_followers(cluster)
        frozen.process.send_signal(signal.SIGSTOP)
        cluster.settle(others)
        assert [cluster.call("RL.RESET", key, via=others[0]) for key in range(KEYS)] == [1] * KEYS
        assert hit_all(cluster, via=others[0]) == {1}
        frozen.process.send_signal(signal.SIGCONT)
        cluster.settle()
        assert hit_all(cluster) == {2}


def check_decisions_go_on_without_etcd_and_its_return_moves_nothing() -> None:
    def etcd_is(state: str) -> None:
        servers.wait_for("nodes to notice", lambda: all(node.info("etcd_up") == state for node in cluster.nodes))

    with Cluster() as cluster:
        node = cluster.grow(3)[0]
        before = node.call("CLUSTER", "INFO"), node.call("CLUSTER", "NODES")
        for usage, outage in enumerate(["killed", "frozen", "wiped"], 1):
            cluster.etcd.process.send_signal(signal.SIGSTOP if outage == "frozen" else signal.SIGKILL)
            etcd_is("0")
            time.sleep(3)  # Longer than a lease.
            assert hit_all(cluster) == {usage}
            if outage == "wiped":
                shutil.rmtree(cluster.folder / "etcd")
            if outage == "frozen":
                cluster.etcd.process.send_signal(signal.SIGCONT)
            else:
                cluster.start_etcd()
            etcd_is("1")
            time.sleep(3)  # Long enough for a member to be given up on.
            assert (node.call("CLUSTER", "INFO"), node.call("CLUSTER", "NODES")) == before, outage
        cluster.grow(1)
        assert hit_all(cluster) == {4}


def check_an_etcd_restored_from_a_backup_moves_nothing() -> None:
    with Cluster() as cluster:
        first, *others = cluster.grow(3)
        cluster.etcd.process.send_signal(signal.SIGSTOP)
        shutil.copytree(cluster.folder / "etcd", cluster.folder / "backup")
        cluster.etcd.process.send_signal(signal.SIGCONT)
        # The backup now has earlier lives of these under their names.
        for node in others:
            node.process.terminate()
            node.process.wait(60)
            cluster.start(port=node.port)
            cluster.settle()
        assert hit_all(cluster) == {1}
        before = first.call("CLUSTER", "NODES")
        cluster.etcd.kill()
        shutil.rmtree(cluster.folder / "etcd")
        shutil.move(cluster.folder / "backup", cluster.folder / "etcd")
        cluster.start_etcd()
        time.sleep(6)  # Long enough for a member to be given up on.
        assert first.call("CLUSTER", "NODES") == before and hit_all(cluster) == {2}


def check_usage_is_as_of_the_snapshots_once_every_node_is_back() -> None:
    with Cluster() as cluster:
        # Each time on new ports, so that the keys have new owners.
        for usage, stop in enumerate([signal.SIGTERM, signal.SIGKILL, signal.SIGKILL], 1):
            nodes = [cluster.start("--data-dir", str(cluster.folder / name)) for name in "abc"]
            cluster.settle()
            assert hit_all(cluster) == {usage}
            for node in nodes:
                if stop == signal.SIGKILL:
                    node.call("SAVE")
            for node in nodes:
                node.process.send_signal(stop)
            assert {node.process.wait(60) for node in nodes} == {0 if stop == signal.SIGTERM else -stop}


def check_a_reset_just_before_the_whole_cluster_stops_is_kept() -> None:
    """Two nodes can stop between two sends of their changes. The pauses try each moment in that interval."""
    with Cluster() as cluster:
        for pause_ms in range(25):
            nodes = [cluster.start("--data-dir", str(cluster.folder / name)) for name in "ab"]
            cluster.settle()
            assert hit_all(cluster) == {1}
            cluster.wait_for_copies(KEYS)
            time.sleep(pause_ms / 1000)
            assert cluster.pipeline([["RL.RESET", key] for key in range(KEYS)]) == [1] * KEYS
            for node in nodes:
                node.process.terminate()
            assert [node.process.wait(60) for node in nodes] == [0, 0]


def check_a_record_from_the_future_is_clamped_and_not_reset() -> None:
    with Cluster("--manual-clock") as cluster:
        ahead, behind = cluster.grow(2)
        ahead.call("RL.CLOCK", "SET", 10**12)
        behind.call("RL.CLOCK", "SET", 10**9)
        limits = [("RL.HIT", key, ALGORITHMS[key % 5], 1, "1h") for key in range(KEYS)]
        assert all(cluster.call(*limit)[0] == 1 for limit in limits)
        servers.wait_for("the copies", lambda: int(behind.info("replica_keys")) == ahead.call("DBSIZE"))
        ahead.kill()
        cluster.settle()
        assert all(0 < cluster.call(*limit)[3] <= 2 * 3_600_000 for limit in limits)


def check_a_newer_release_is_greeted_in_a_version_that_both_speak() -> None:
    with Cluster() as cluster:
        node = cluster.grow(1)[0]
        assert node.call("RL.PEER", 3, "default", 7, 0).split()[0] == "2"
        assert node.call("RL.PEER", 1, "default", 7, 0).split()[0] == "1"
