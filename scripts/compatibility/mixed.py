"""Processes of two builds, running together."""

import itertools
import json
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import builds, control, programs, resp, servers
from harness.clusters import Cluster, keys_served_by
from harness.load import exact_load

from . import both_ways
from .formats import RULES, fill, limits_of


def check_a_released_rust_program_against_a_node(release: str) -> None:
    for client, server in both_ways(release):
        with servers.node("--password", "secret", build=server) as node:
            programs.output(builds.released_program(client), f"127.0.0.1:{node.port}", "secret")


def check_the_rust_client_asks_older_nodes_for_an_upgrade(release: str) -> None:
    with servers.node(build=release) as node:
        programs.rust_test("a_released_node_asks_for_an_upgrade", node.url())
    with Cluster(build=release) as cluster:
        cluster.grow(1)
        cluster.build = "dev"
        [upgraded] = cluster.grow(1)
        programs.rust_test("a_mixed_cluster_asks_for_an_upgrade", upgraded.url())


def check_gateways_share_counts_and_follow_the_rules_service(release: str) -> None:
    for node_build, service_build in both_ways(release):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            node = stack.enter_context(servers.node(build=node_build))
            service = stack.enter_context(control.start(folder, "--store", node.url(), build=service_build))
            fill(service)
            store = ["--store", node.url(), "--store-timeout", "30s"]
            old = stack.enter_context(control.follower(service, *store, build=release))
            new = stack.enter_context(control.follower(service, *store, build="dev"))
            assert [control.check(gateway, "ann").status for gateway in [old, new] * 3] == [200] * 5 + [429]

            found = json.loads(control.call(service, "POST", "/v1/store/lookup", '{"client": "ann"}'))
            assert found["keys"][0]["counters"][0]["used"] == 5, found

            control.call(service, "PUT", "/v1/clients/bob", '{"tier": "pro"}')
            wait_for_limit([old, new], "bob", "50")


def check_an_upgraded_gateway_gets_the_blocks_and_overrides_that_its_copy_lacks(release: str) -> None:
    with tempfile.TemporaryDirectory() as name, control.start(Path(name), build="dev") as service:
        fill(service)
        copy = ["--rules-cache", str(Path(name) / "copy")]
        with control.follower(service, *copy, build=release) as old:
            control.call(service, "PUT", "/v1/clients/cat/overrides/api", '{"limits": ["7/d"]}')
            control.call(service, "PUT", "/v1/clients/dee/block")
            for client in ["bob", "eve"]:
                control.call(service, "PUT", f"/v1/clients/{client}", '{"tier": "pro"}')
                wait_for_limit([old], client, "50")
            assert control.check(old, "dee").status == 200
            warnings = json.loads(control.call(service, "PUT", "/v1/clients/fay/block"))["warnings"]
            assert any("127.0.0.1" in warning for warning in warnings), warnings
        with control.follower(service, *copy, build="dev") as new:
            assert limits_of(new, "cat") == ["7"]
            assert control.check(new, "dee").status == 403


def wait_for_limit(gateways: list[servers.Server], client: str, limit: str) -> None:
    servers.wait_for("the change", lambda: all(limits_of(gateway, client) == [limit] for gateway in gateways))


def check_a_cluster_is_upgraded_and_rolled_back_under_load(release: str) -> None:
    """Besides the keys under load, there are idle ones, which only a full copy moves."""
    idle_keys = [f"idle:{number}" for number in range(3000)]
    with Cluster(build=release) as cluster:

        def start(port: int) -> None:
            cluster.start("--data-dir", str(cluster.folder / str(port)), port=port)

        for _ in range(3):
            start(servers.free_port())
        cluster.settle()
        cluster.pipeline([["RL.HIT", key, "log", 9, "1h", "COST", 4] for key in idle_keys])
        cluster.pipeline([["RL.BAN", f"banned:{key}", "1h"] for key in idle_keys])
        with exact_load(cluster, builds=(release, "dev")):
            for build in ["dev", release]:
                cluster.build = build
                for node in cluster.nodes:
                    node.process.terminate()
                    assert node.process.wait(60) == 0
                    start(node.port)
                    cluster.settle()
                peeks = cluster.pipeline([["RL.PEEK", key, "log", 9, "1h"] for key in idle_keys])
                assert {peek[2] for peek in peeks} == {5}
                assert set(cluster.pipeline([["EXISTS", f"banned:{key}"] for key in idle_keys])) == {1}


def check_a_replica_of_the_other_build_takes_over(release: str) -> None:
    keys = range(200)
    for owner_build, replica_build in both_ways(release):
        with Cluster(build=owner_build) as cluster:
            [victim] = cluster.grow(1)
            cluster.build = replica_build
            cluster.grow(1)
            for key in keys:
                cluster.call("RL.HIT", key, "log", 9, "1h", "AND", "token", 9, "400d", "COST", 4)
            cluster.wait_for_copies(len(keys))
            victim.kill()
            cluster.settle()
            assert {cluster.call("RL.PEEK", key, "log", 9, "1h")[2] for key in keys} == {5}


def check_a_forwarding_port_serves_the_keys_of_a_released_owner(release: str) -> None:
    keys = [f"key:{number}" for number in range(60)]
    hits = [["RL.HIT", key, "log", 9, "1h"] for key in keys]
    port = servers.free_port()
    with Cluster(build=release) as cluster:
        [owner] = cluster.grow(1)
        cluster.build = "dev"
        cluster.start("--forward-port", str(port))
        cluster.settle()
        with resp.Connection(port) as store:
            assert [reply[2] for reply in store.pipeline(hits * 3)] == [left for left in [8, 7, 6] for _ in keys]
            assert 0 < owner.call("DBSIZE") < store.call("DBSIZE") == store.call("EXISTS", *keys) == len(keys)
            assert sorted(programs.redis_cli(port, "--scan").split()) == sorted(keys)
            assert {key for key, _ in store.call("RL.TOP", 100)} == set(keys)

            [remote, *_] = keys_served_by(owner, keys)
            transaction = [["MULTI"], ["RL.BAN", f"{{{remote}}}a", "1h"], ["PING"], ["EXISTS", remote], ["EXEC"]]
            assert store.pipeline(transaction)[-1] == [3_600_000, "PONG", 1]
            # Only RESP3 has maps.
            assert '1# "name"' in programs.redis_cli(port, "-3", "--no-raw", "RL.INSPECT", remote)
            assert store.call("FLUSHALL") == "OK" and owner.call("DBSIZE") == store.call("DBSIZE") == 0

            # The counts stay exact while the owner leaves.
            owner.process.terminate()
            for used in itertools.count(1):
                has_left = owner.process.poll() is not None
                replies = store.pipeline([["RL.HIT", key, "log", 1_000_000, "1h"] for key in keys])
                assert all(isinstance(reply, list) and reply[2] == 1_000_000 - used for reply in replies), replies
                if has_left:
                    break


def check_a_dry_run_changes_nothing_at_a_released_service(release: str) -> None:
    with tempfile.TemporaryDirectory() as name, control.start(Path(name), build=release) as service:
        control.call(service, "PUT", "/v1/rules", RULES)
        draft = Path(name) / "draft.toml"
        draft.write_text(RULES + "# Changed.\n")
        apply = [builds.tollgate("dev"), "rules", "apply", str(draft), "--to", f"http://127.0.0.1:{service.port}"]
        done = subprocess.run([*apply, "--dry-run"], env=control.ENV, capture_output=True, text=True)
        assert done.returncode == 1 and "too old for a dry run" in done.stderr, done
        assert control.call(service, "GET", "/v1/rules") == RULES
