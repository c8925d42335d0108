"""Large keys and large commands, which must hold up neither replication nor a node's lease."""

from collections.abc import Iterable

from harness import resp, servers
from harness.clusters import Cluster

COMMANDS_PER_WRITE = 1000


def run_all(node: servers.Server, commands: Iterable[str]) -> None:
    """Pipelines inline commands whose replies are one line each."""
    lines = [f"{command}\r\n".encode() for command in commands]
    with resp.Connection(node.port) as connection:
        for start in range(0, len(lines), COMMANDS_PER_WRITE):
            batch = lines[start : start + COMMANDS_PER_WRITE]
            connection.socket.sendall(b"".join(batch))
            for _ in batch:
                reply = connection.reader.readline()
                assert not reply.startswith(b"-"), reply


def owner_of_tag(cluster: Cluster) -> servers.Server:
    """The node that serves `{k}`. It is left with that one key."""
    cluster.call("RL.BAN", "{k}", "1h")
    return next(node for node in cluster.nodes if node.call("DBSIZE"))


def check_a_full_node_stays_a_member_through_a_long_transaction_and_a_flush() -> None:
    keys = 40_000
    with Cluster() as cluster:
        cluster.grow(2)
        owner = owner_of_tag(cluster)
        run_all(owner, (f"RL.BAN {{k}}{n:01000} 1h" for n in range(keys)))
        cluster.wait_for_copies(keys + 1)
        topology = owner.call("CLUSTER", "INFO")

        with resp.Connection(owner.port) as connection:
            connection.call("MULTI")
            for _ in range(3000):
                connection.call("SCAN", 0, "MATCH", "x", "COUNT", 10_000)
            connection.call("FLUSHALL")
            connection.socket.sendall(b"EXEC\r\n")
            while b"flush it outside a transaction" not in (line := connection.reader.readline()):
                assert line, "the connection closed"
        assert owner.call("DBSIZE") == keys + 1

        assert owner.call("FLUSHALL") == "OK"
        assert owner.call("DBSIZE") == 0
        cluster.wait_for_copies(0)
        assert owner.call("CLUSTER", "INFO") == topology


def check_a_follower_has_the_changes_to_a_key_with_1000_counters_and_a_long_log() -> None:
    log = ["log", 1_000_000, "1h"]
    with Cluster("--manual-clock") as cluster:
        cluster.grow(2)
        owner = owner_of_tag(cluster)
        with resp.Connection(owner.port) as connection:
            for n in range(1000):
                connection.call("RL.HIT", "{k}big", "fixed", 9, "1h", "AS", n, "AND", *log)
            for n in range(0, 1000, 3):
                connection.call("RL.HIT", "{k}big", "fixed", 9, "1h", "AS", n)
                connection.call("RL.REFUND", "{k}big", *log, "COST", 2)
                connection.call("RL.RESET", "{k}big", "AS", n + 1)
            connection.call("RL.BAN", "{k}big", "1h")
            expected = connection.call("RL.INSPECT", "{k}big")
        # The second marker is sent in a later pass than the first, and so after every change above.
        for keys, marker in [(3, "{k}first"), (4, "{k}second")]:
            owner.call("RL.BAN", marker, "1h")
            cluster.wait_for_copies(keys)
        owner.kill()
        cluster.settle()
        assert sorted(map(str, cluster.call("RL.INSPECT", "{k}big"))) == sorted(map(str, expected))
