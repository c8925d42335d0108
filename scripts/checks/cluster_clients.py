"""Redis Cluster's own tools and clients, and Tollgate's, against a cluster."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from harness import programs, resp, servers, tools
from harness.clusters import Cluster
from harness.programs import redis_cli, rust_test

INTEROP = tools.ROOT / "tests/interop"


def check_tollgates_client_behaves_as_over_any_store() -> None:
    with Cluster("--manual-clock") as cluster:
        rust_test("over_a_cluster", cluster.grow(3)[0].url())


def check_tollgates_guards_follow_a_hand_over_and_a_failover() -> None:
    with Cluster("--manual-clock") as cluster, ThreadPoolExecutor() as pool:
        [maker] = cluster.grow(1)
        test = pool.submit(rust_test, "guards_follow_their_slots", maker.url())
        servers.wait_for("the guards", lambda: test.done() or cluster.call("EXISTS", "reserved"), 600)
        keys = cluster.total("served_keys")
        cluster.grow(2)
        cluster.wait_for_copies(keys)
        maker.kill()
        cluster.settle()
        cluster.call("INCR", "replaced")
        test.result()


def check_redis_cli_and_redis_benchmark() -> None:
    with Cluster() as cluster:
        port = cluster.grow(3)[0].port
        for _ in range(2):
            report = redis_cli(port, "--cluster", "check", f"127.0.0.1:{port}")
            assert "All nodes agree" in report and "All 16384 slots covered" in report, report
            benchmark = [
                tools.conda("redis-benchmark"),
                "-q",
                "--cluster",
                "-p",
                port,
                "-n",
                20_000,
                "-r",
                500,
                "-P",
                8,
            ]
            assert "per second" in programs.output(*benchmark, "RL.HIT", "key:{tag}:__rand_int__", "log", 9, "1h")
            assert (
                redis_cli(port, "-c", stdin="".join(f"RL.BAN {key} 1h\n" for key in range(30))).count("3600000") == 30
            )
            cluster.grow(1)
        for node in cluster.nodes:
            node.call("FLUSHALL")
        cluster.wait_for_copies(0)


def check_several_keys_must_share_a_slot() -> None:
    with Cluster() as cluster, resp.Connection(cluster.grow(1)[0].port) as connection:
        transaction = ["MULTI", "RL.BAN {t}a 1h", "RL.BAN {t}b 1h", "EXEC"]
        assert [connection.call(*command.split()) for command in transaction][-1] == [3_600_000] * 2
        replies = redis_cli(cluster.nodes[0].port, stdin="DEL a b\nMULTI\nRL.BAN a 1h\nRL.BAN b 1h\nEXEC\nDBSIZE\n")
        assert replies.count("CROSSSLOT") == 2 and replies.split()[-1] == "2"


def check_cluster_clients_count_exactly_across_a_resize() -> None:
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        seed, leaver, _ = cluster.grow(3)
        clients: list[Future[Any]] = [
            pool.submit(programs.python, (INTEROP / "redis_py_cluster.py").read_text(), seed.port),
            pool.submit(programs.javascript, (INTEROP / "node_cluster.mjs").read_text(), seed.port),
            pool.submit(rust_test, "cluster_client_counts_exactly", seed.url()),
        ]
        try:
            keys = ["redis-py:49", "node:49", "redis-rs:49"]
            servers.wait_for(
                "the clients to start",
                lambda: any(client.done() for client in clients) or all(cluster.call("EXISTS", key) for key in keys),
                600,
            )
            cluster.grow(2)
            leaver.process.terminate()
            assert leaver.process.wait(60) == 0
        finally:
            cluster.call("RL.BAN", "stop", "1h")
        for client in clients:
            client.result()
