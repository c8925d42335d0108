"""Named users with stock clients, and a running cluster's first secret."""

import tempfile
from pathlib import Path

from harness import builds, programs, resp, servers, tools
from harness.clusters import Cluster
from harness.load import exact_load
from harness.programs import redis_cli

INTEROP = tools.ROOT / "tests/interop"
USERS = """users = [
    { name = "billing", passwords = ["pw"], role = "decide", keys = ["billing:"] },
    { name = "reader", passwords = ["pw"], role = "read" },
]"""


def check_stock_clients_log_in_as_named_users() -> None:
    with tempfile.TemporaryDirectory() as folder:
        users = Path(folder, "users.toml")
        users.write_text(USERS)
        with servers.node("--users", str(users), "--password", "main", build="dev") as node:
            assert redis_cli(node.port, "-a", "main", "RL.BAN", "search:1", "1h") == "3600000\n"
            programs.python((INTEROP / "redis_py_users.py").read_text(), node.port)
            programs.javascript((INTEROP / "node_users.mjs").read_text(), node.port)
            billing = ["--user", "billing", "--pass", "pw"]
            assert redis_cli(node.port, *billing, "--scan") == "billing:1\n"
            assert redis_cli(node.port, *billing, "FLUSHALL").startswith("NOPERM")


def lets_a_client_link(node: servers.Server) -> bool:
    try:
        node.call("RL.PEER", 1, "default", 1, 0)
    except resp.ReplyError as error:
        assert str(error).startswith("NOPERM"), error
        return False
    return True


def restart(cluster: Cluster, node: servers.Server, secret: Path) -> None:
    node.process.terminate()
    assert node.process.wait(60) == 0
    cluster.start("--cluster-secret-file", str(secret), port=node.port)
    cluster.settle()


def reload(cluster: Cluster, secret: Path, lines: str) -> None:
    before = {node: node.output().count("reloaded") for node in cluster.nodes}
    secret.with_suffix(".new").write_text(lines)
    secret.with_suffix(".new").rename(secret)
    servers.wait_for("the reload", lambda: all(node.output().count("reloaded") > n for node, n in before.items()))


def check_a_released_cluster_gets_its_first_secret_under_load() -> None:
    with Cluster(build=builds.RELEASES[-1]) as cluster:
        secret = cluster.folder / "secret"
        secret.write_text("user:default\ns3cret\n")
        cluster.grow(3)
        cluster.build = "dev"
        with exact_load(cluster):
            for node in cluster.nodes:
                restart(cluster, node, secret)
            reload(cluster, secret, "s3cret\nuser:default\n")
            assert all(map(lets_a_client_link, cluster.nodes))
            reload(cluster, secret, "s3cret\n")
            assert not any(map(lets_a_client_link, cluster.nodes))
            # Open links outlive a reload, so only a restart shows that new ones open.
            restart(cluster, cluster.nodes[0], secret)
        assert not any("s3cret" in node.output() for node in cluster.started)
