"""When a node is failed over and when it is not: kills, freezes, cuts, and a client that poses as a peer."""

import signal
import struct
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from harness import clusters, network, resp, servers
from harness.clusters import Cluster
from harness.network import NetworkCluster, isolated
from harness.prometheus import Prometheus

KEYS = [f"count:{number}" for number in range(150)]
BANNED = [f"banned:{number}" for number in range(150)]
LAG = "tollgate_cluster_follower_lag_seconds"


def hit(keys: Sequence[str], cost: int = 1) -> list[resp.Command]:
    return [["RL.HIT", key, "log", 99, "400d", "COST", cost] for key in keys]


def peek(keys: Sequence[str]) -> list[resp.Command]:
    return [["RL.PEEK", key, "log", 99, "400d"] for key in keys]


def usages(replies: Sequence[resp.Reply]) -> set[int]:
    return {99 - reply[2] for reply in replies}


def epochs(cluster: Cluster) -> set[float]:
    return {node.metric("tollgate_cluster_epoch") for node in cluster.nodes}


def start_three_with_keys(cluster: Cluster) -> list[servers.Server]:
    """Each count is 10, and each key has one replica."""
    nodes = cluster.grow(3)
    cluster.pipeline(hit(KEYS, 10))
    cluster.pipeline([["RL.BAN", key, "1h"] for key in BANNED])
    cluster.wait_for_copies(len(KEYS) + len(BANNED))
    return nodes


def assert_kept(cluster: Cluster, usage: int, keys: Sequence[str] = KEYS) -> None:
    found = usages(cluster.pipeline(peek(keys)))
    assert found == {usage}, f"the usages are {found}, not {usage}"
    assert set(cluster.pipeline([["EXISTS", key] for key in BANNED])) == {1}


def check_a_killed_node_is_failed_over_before_its_lease_ends() -> None:
    with Cluster(etcd_flags=clusters.LEASE_OF_8_S) as cluster:
        victim = start_three_with_keys(cluster)[0]
        seconds = clusters.failover_seconds(cluster, victim, victim.kill)
        # The lease had at least 6.4 s left. scripts/bench measures the time itself.
        assert seconds < 5, seconds
        assert_kept(cluster, 10)


@isolated
def check_a_silent_host_is_failed_over_within_5_s() -> None:
    with NetworkCluster() as cluster, ExitStack() as cuts:
        victim, *others = start_three_with_keys(cluster)
        cut = network.cut(cluster.hosts[victim], [cluster.etcd_host, *(cluster.hosts[node] for node in others)])
        seconds = clusters.failover_seconds(cluster, victim, lambda: cuts.enter_context(cut))
        assert seconds < 5, seconds
        assert usages(clusters.first_answers(others, peek(KEYS))) == {10}


@isolated
def check_nodes_that_lose_only_etcd_all_stay() -> None:
    with NetworkCluster() as cluster:
        _, *cut_off = start_three_with_keys(cluster)
        before = epochs(cluster)
        with network.cut(cluster.etcd_host, [cluster.hosts[node] for node in cut_off]):
            time.sleep(6)  # Twice as long as it takes to give up on a silent member.
            assert [node.info("etcd_up") for node in cluster.nodes] == ["1", "0", "0"]
            assert epochs(cluster) == before
            assert usages(cluster.pipeline(hit(KEYS))) == {11}
        servers.wait_for("etcd", lambda: cluster.total("etcd_up") == 3)
        cluster.settle()
        assert epochs(cluster) == before
        assert_kept(cluster, 11)


def check_nodes_that_wake_at_different_times_keep_counts_bans_and_resets() -> None:
    with Cluster() as cluster:
        early, *late = start_three_with_keys(cluster)
        own = clusters.keys_served_by(early, KEYS)
        for node in cluster.nodes:
            node.process.send_signal(signal.SIGSTOP)
        time.sleep(3)  # Longer than a lease.
        early.process.send_signal(signal.SIGCONT)
        servers.wait_for("it to take over", lambda: int(early.info("served_slots")) == clusters.SLOTS)
        replicas = [key for key in KEYS if key not in own and early.call("EXISTS", key)]
        assert 0 < len(replicas) < len(KEYS) - len(own)
        reset = replicas[::2]
        assert set(early.pipeline([["RL.RESET", key] for key in reset])) == {1}

        for node in late:
            node.process.send_signal(signal.SIGCONT)
        cluster.settle()
        assert_kept(cluster, 10, [key for key in KEYS if key not in reset])
        assert_kept(cluster, 0, reset)


def watch_lag_grow(cluster: Cluster, pair: Sequence[servers.Server], seconds: float) -> None:
    """The pair has just been cut apart. Each must report the age of the changes that the other lacks."""
    cluster.pipeline(hit(KEYS))
    changed = time.monotonic()
    while (elapsed := time.monotonic() - changed) < seconds:
        lags = [node.metric(LAG) for node in pair]
        assert all(elapsed - 1 <= lag <= time.monotonic() - changed + 2 for lag in lags), (elapsed, lags)
        assert elapsed < 1.5 or not any(node.is_ready() for node in pair), f"ready after {elapsed:.1f} s"
        time.sleep(0.2)


@isolated
def check_a_cut_pair_shows_its_lag_and_alerts_and_is_not_failed_over() -> None:
    with NetworkCluster() as cluster:
        *pair, _ = start_three_with_keys(cluster)
        first, second = (cluster.hosts[node] for node in pair)
        before = epochs(cluster)
        with Prometheus(cluster.folder, [f"{node.host}:{node.metrics_port}" for node in cluster.nodes]) as prometheus:

            def wait_for_alert_on(hosts: set[str]) -> None:
                alert = "TollgateFollowerBehind"
                servers.wait_for(f"an alert on {hosts}", lambda: prometheus.hosts_alerting(alert) == hosts)

            # The silence outlasts the 10 s after which a link is dialled again.
            for cut, seconds in [(network.refuse(first, second), 5), (network.cut(first, [second]), 12)]:
                with cut:
                    watch_lag_grow(cluster, pair, seconds)
                    wait_for_alert_on({first.address, second.address})
                cluster.settle()
                wait_for_alert_on(set())
                assert epochs(cluster) == before
        assert_kept(cluster, 12)


@isolated
def check_the_freshest_replica_gives_the_first_answer() -> None:
    with NetworkCluster("--replicas", "2") as cluster:
        owner, stale, fresh = cluster.grow(3)
        cluster.pipeline(hit(KEYS, 10))
        servers.wait_for("the copies", lambda: cluster.total("replica_keys") == 2 * len(KEYS))
        own = clusters.keys_served_by(owner, KEYS)
        counted, reset = own[::2], own[1::2]
        with network.cut(cluster.hosts[owner], [cluster.hosts[stale]]):
            expected = int(fresh.info("replica_keys")) - len(reset)
            owner.pipeline(hit(counted, 5))
            servers.wait_for("the stale follower to lag", lambda: owner.metric(LAG) > 1)
            owner.pipeline([["RL.RESET", key] for key in reset])
            servers.wait_for("the resets to be copied", lambda: int(fresh.info("replica_keys")) == expected)
            owner.kill()
            answers = clusters.first_answers([stale, fresh], peek(counted + reset))
        found = usages(answers[: len(counted)]), usages(answers[len(counted) :])
        assert found == ({15}, {0}), f"the usages of the counted and the reset keys are {found}"


def topology_frame() -> bytes:
    """A topology with the epoch 2 ** 63 and one active member, in postcard's encoding."""
    member = b"\x01x" + b"\x0b127.0.0.1:1" + bytes([7, 1, 2])
    body = bytes([0, 0, 0]) + b"\x80" * 9 + b"\x01" + bytes([1]) + member
    return struct.pack("<I", len(body)) + body


def check_a_client_that_poses_as_a_peer_changes_nothing() -> None:
    def call(node: servers.Server, *args: object) -> resp.Reply:
        return node.pipeline([["AUTH", "pw"], args])[1]

    def send_until_closed(version: int, sender: str, pieces: Sequence[bytes]) -> None:
        with resp.Connection(target.port) as link:
            link.call("AUTH", "pw")
            link.socket.settimeout(10)
            with suppress(ConnectionError):
                link.call("RL.PEER", version, "default", sender, target_id)
                for piece in pieces:
                    link.socket.sendall(piece)
                link.reader.read()

    def wait_for_both() -> None:
        servers.wait_for(
            "both nodes",
            lambda: all(node.is_ready() and node.metric("tollgate_cluster_members") == 2 for node in cluster.nodes),
        )

    with Cluster("--password", "pw", "--max-memory", "16mb") as cluster:
        target, _ = cluster.start(), cluster.start()
        wait_for_both()
        target_id, member_id = (call(node, "RL.PEER", 1, "default", 7, 0).split()[1] for node in cluster.nodes)
        before, peak = call(target, "CLUSTER", "NODES"), target.peak_resident_bytes()
        huge_frame = [struct.pack("<IB", 1 << 30, 1), *[bytes(1 << 20)] * 128]
        for version in [1, 99]:
            for sender in ["7", member_id]:
                for pieces in [huge_frame, [topology_frame()]]:
                    send_until_closed(version, sender, pieces)
                    wait_for_both()
                    assert call(target, "CLUSTER", "NODES") == before
        assert target.peak_resident_bytes() < peak + (8 << 20)
