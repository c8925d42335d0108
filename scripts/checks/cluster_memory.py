"""No key is thrown away for want of room: full stops of full nodes, and peers that are too small."""

import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence

from harness import clusters, servers
from harness.clusters import Cluster

MB = 1 << 20
SMALL, LARGE = 4 * MB, 64 * MB
NAMES = "abcdef"
# Long keys fill a node with few commands.
PADDING = "x" * 300


def start(cluster: Cluster, name: str, cap: int = SMALL) -> servers.Server:
    return cluster.start("--node-name", name, "--data-dir", str(cluster.folder / name), "--max-memory", str(cap))


def used(node: servers.Server) -> float:
    return node.metric("tollgate_memory_used_bytes")


def assert_within_90_percent(used_bytes: float) -> None:
    assert used_bytes <= 0.9 * SMALL, f"keys from peers have filled {used_bytes / SMALL:.2%} of the cap"


def fill(cluster: Cluster, is_full: Callable[[], bool], only: servers.Server | None = None) -> list[str]:
    """Adds keys with a usage of 3, in small steps. With `only`, it adds just those that this node serves."""
    keys: list[str] = []
    while not is_full():
        batch = [f"{len(keys)}:{number}:{PADDING}" for number in range(300)]
        if only:
            batch = clusters.keys_served_by(only, batch)
        cluster.pipeline([["RL.HIT", key, "token", 9, "400d", "COST", 3] for key in batch])
        keys += batch
    return keys


def assert_all_served(cluster: Cluster, keys: Sequence[str]) -> None:
    peeks = cluster.pipeline([["RL.PEEK", key, "token", 9, "400d"] for key in keys])
    usages = Counter(9 - peek[2] for peek in peeks)
    assert usages == {3: len(keys)}, f"keys by usage: {usages}"
    assert [node.metric("tollgate_evicted_keys_total") for node in cluster.nodes] == [0] * len(cluster.nodes)


def keys_in_snapshot(cluster: Cluster, name: str) -> int:
    copy = cluster.folder / "copy"
    shutil.copytree(cluster.folder / name, copy)
    with servers.node("--data-dir", str(copy), build="dev") as reader:
        keys = int(reader.call("DBSIZE"))
    shutil.rmtree(copy)
    return keys


def fill_six_nodes(cluster: Cluster) -> list[str]:
    nodes = [start(cluster, name) for name in NAMES]
    cluster.settle()
    keys = fill(cluster, lambda: max(map(used, nodes)) >= 0.78 * SMALL)
    cluster.wait_for_copies(len(keys))
    return keys


def terminate_all(cluster: Cluster, keys: Sequence[str]) -> None:
    """Each node must save its own keys and its replicas. One that had handed them over would save none."""
    cluster.wait_for_copies(len(keys))
    nodes = cluster.nodes
    held = {node.info("node_name"): int(node.info("served_keys")) + int(node.info("replica_keys")) for node in nodes}
    for node in nodes:
        node.process.terminate()
        time.sleep(0.06)  # Signals to several hosts do not arrive together.
    assert [node.process.wait(60) for node in nodes] == [0] * len(nodes)
    saved = {name: keys_in_snapshot(cluster, name) for name in held}
    assert all(saved[name] >= held[name] for name in held), f"the nodes held {held}, and saved {saved}"


def save_and_kill_all(cluster: Cluster, keys: Sequence[str]) -> None:
    cluster.wait_for_copies(len(keys))
    nodes = cluster.nodes
    for node in nodes:
        node.call("SAVE")
    for node in nodes:
        node.process.send_signal(signal.SIGKILL)
    for node in nodes:
        node.process.wait()


def restart(cluster: Cluster, keys: Sequence[str], names: str, one_by_one: bool = False) -> None:
    for name in names:
        node = start(cluster, name)
        if one_by_one:
            servers.wait_for(f"{name} to be ready", node.is_ready)
    cluster.settle()
    assert_all_served(cluster, keys)


def check_six_full_nodes_keep_every_key_through_sigterm_to_all() -> None:
    with Cluster() as cluster:
        keys = fill_six_nodes(cluster)
        terminate_all(cluster, keys)
        restart(cluster, keys, NAMES)
        terminate_all(cluster, keys)
        restart(cluster, keys, NAMES, one_by_one=True)
        terminate_all(cluster, keys)
        restart(cluster, keys, NAMES[:-1])


def check_six_full_nodes_keep_every_key_through_a_kill_of_all() -> None:
    with Cluster() as cluster:
        keys = fill_six_nodes(cluster)
        save_and_kill_all(cluster, keys)
        restart(cluster, keys, NAMES)
        save_and_kill_all(cluster, keys)
        restart(cluster, keys, NAMES, one_by_one=True)
        save_and_kill_all(cluster, keys)
        restart(cluster, keys, NAMES[1:], one_by_one=True)


def leave_without_room_and_return(cluster: Cluster, leaver: servers.Server, keys: Sequence[str]) -> None:
    name, served = leaver.info("node_name"), int(leaver.info("served_keys"))
    leaver.process.terminate()
    assert leaver.process.wait(60) == 1
    assert any("error" in line.lower() and "no room" in line for line in leaver.output().splitlines())
    assert keys_in_snapshot(cluster, name) >= served
    start(cluster, name, LARGE)
    cluster.settle()
    assert_all_served(cluster, keys)


def assert_follower_is_full(
    cluster: Cluster, owner: servers.Server, follower: servers.Server, keys: Sequence[str]
) -> None:
    assert_within_90_percent(used(follower))
    servers.wait_for("unreplicated slots", lambda: owner.metric("tollgate_cluster_unreplicated_slots") > 0)
    servers.wait_for("both to be ready", lambda: owner.is_ready() and follower.is_ready())
    assert_within_90_percent(used(follower))
    assert_all_served(cluster, keys)


def check_a_small_follower_copies_what_fits_and_its_owner_cannot_leave() -> None:
    with Cluster() as cluster:
        owner, follower = start(cluster, "a", LARGE), start(cluster, "b", LARGE)
        cluster.settle()
        keys = fill(cluster, lambda: used(owner) >= 1.2 * SMALL, only=owner)
        follower.process.terminate()
        assert follower.process.wait(60) == 0
        follower = start(cluster, "b")
        cluster.settle()
        assert_follower_is_full(cluster, owner, follower, keys)
        leave_without_room_and_return(cluster, owner, keys)


def check_a_leaver_says_so_if_there_is_no_room_for_its_replicas() -> None:
    with Cluster() as cluster:
        leaver, _, small = start(cluster, "a", LARGE), start(cluster, "b", LARGE), start(cluster, "c")
        cluster.settle()
        # The small node holds two thirds of the keys. Without the leaver it would serve half, and follow the rest.
        keys = fill(cluster, lambda: used(small) >= 0.78 * SMALL)
        cluster.wait_for_copies(len(keys))
        leave_without_room_and_return(cluster, leaver, keys)


def check_a_joiner_with_too_little_room_stays_joining() -> None:
    with Cluster() as cluster:
        owner = start(cluster, "a", LARGE)
        cluster.settle()
        keys = fill(cluster, lambda: used(owner) >= 3 * SMALL)
        joiner = start(cluster, "b")
        servers.wait_for("the joiner to log it", lambda: "no room" in joiner.output())

        # It does not hold up the next in line.
        third = start(cluster, "c", LARGE)
        servers.wait_for("the third node to join", lambda: third.info("node_phase") == "active" and third.is_ready())
        assert joiner.info("node_phase") == "joining" and not joiner.is_ready()
        assert_all_served(cluster, keys)
        assert_within_90_percent(used(joiner))


def check_keys_whose_owner_has_no_room_are_stranded_until_it_has() -> None:
    with Cluster("--replicas", "0") as cluster:
        holder = start(cluster, "a", LARGE)
        cluster.settle()
        keys = fill(cluster, lambda: used(holder) >= 2.2 * SMALL)
        holder.process.terminate()
        assert holder.process.wait(60) == 0
        small = start(cluster, "b")
        cluster.settle()
        holder = start(cluster, "a", LARGE)
        cluster.settle()

        def stranded() -> float:
            return holder.metric("tollgate_cluster_stranded_keys")

        assert_within_90_percent(used(small))
        assert small.metric("tollgate_evicted_keys_total") == 0
        missing = len(keys) - cluster.total("served_keys")
        assert missing > 0
        servers.wait_for(f"{missing} or more stranded keys", lambda: missing <= stranded() < len(keys))

        small.process.terminate()
        small.process.wait(60)
        start(cluster, "b", LARGE)
        cluster.settle()
        servers.wait_for("the keys to reach their owner", lambda: stranded() == 0)
        assert_all_served(cluster, keys)
