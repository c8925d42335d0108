"""Named users with stock clients and through a forwarding port, and a running cluster's first secret."""

import ssl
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


def log_in_with_tls(port: int, ca_file: str, *login: str) -> resp.Connection:
    connection = resp.Connection(port)
    connection.reader.close()
    connection.socket = ssl.create_default_context(cafile=ca_file).wrap_socket(
        connection.socket, server_hostname="127.0.0.1"
    )
    connection.reader = connection.socket.makefile("rb")
    if login:
        connection.call("AUTH", *login)
    return connection


def codes(replies: list[resp.Reply]) -> list[resp.Reply]:
    """Replaces each error with its first word."""
    return [str(reply).split()[0] if isinstance(reply, resp.ReplyError) else reply for reply in replies]


def assert_only_own_keys_are_served(billing: resp.Connection, own: list[str], others: list[str]) -> None:
    """An owner allows a peer everything, so it is the forwarding node that must refuse."""
    hits = [["RL.HIT", key, "log", 9, "1h"] for pair in zip(own, others, strict=True) for key in pair]
    assert codes(billing.pipeline(hits)) == [[1, 9, 8, 0, 3_600_000, 1], "NOPERM"] * len(own)
    assert billing.call("EXISTS", *own) == billing.call("DBSIZE") == len(own)
    assert {key for key, _ in billing.call("RL.TOP", 1000)} == set(own)
    for mine, foreign in zip(own, others, strict=True):
        commands = [["EXISTS", mine, foreign], ["RL.INSPECT", foreign], ["DEL", mine], ["FLUSHALL"]]
        assert codes(billing.pipeline(commands)) == ["NOPERM"] * 4
        transaction = [["MULTI"], ["EXISTS", mine], ["EXISTS", f"{{{mine}}}"], ["EXEC"]]
        assert codes(billing.pipeline(transaction)) == ["OK", "QUEUED", "NOPERM", "EXECABORT"]


def check_a_forwarding_port_keeps_to_tls_and_to_each_users_keys() -> None:
    own, others = [f"billing:{n}" for n in range(30)], [f"search:{n}" for n in range(30)]
    with Cluster("--password", "main") as cluster:
        cert, key = programs.certificate(str(cluster.folder))
        users, secret = cluster.folder / "users.toml", cluster.folder / "secret"
        users.write_text(USERS)
        secret.write_text("s3cret")
        flags = ["--tls-cert", cert, "--tls-key", key, "--users", str(users), "--cluster-secret-file", str(secret)]
        port = servers.free_port()
        nodes = [cluster.start(*flags, "--forward-port", str(port)), cluster.start(*flags), cluster.start(*flags)]
        servers.wait_for("three ready nodes", lambda: all(node.is_ready() for node in nodes))

        with log_in_with_tls(port, cert) as stranger:
            assert set(codes(stranger.pipeline([["EXISTS", key] for key in own]))) == {"NOAUTH"}
        with log_in_with_tls(port, cert, "main") as admin, log_in_with_tls(port, cert, "billing", "pw") as billing:
            admin.pipeline([["RL.HIT", key, "log", 9, "1h"] for key in others])
            assert_only_own_keys_are_served(billing, own, others)
            scanned = redis_cli(port, "--tls", "--cacert", cert, "--user", "billing", "--pass", "pw", "--scan")
            assert sorted(scanned.split()) == sorted(own)
            assert {admin.call("RL.PEEK", key, "log", 9, "1h")[2] for key in own + others} == {8}
            with log_in_with_tls(nodes[0].port, cert, "main") as direct:
                assert direct.call("DBSIZE") < admin.call("DBSIZE") == len(own + others)

            # Each transaction takes many TLS records.
            for tag in own[:6]:
                bans = [["RL.BAN", f"{{{tag}}}{n:01000}", "1h"] for n in range(300)]
                assert admin.pipeline([["MULTI"], *bans, ["EXEC"]])[-1] == [3_600_000] * len(bans)

            users.write_text(USERS.replace("billing:", "search:"))
            servers.wait_for("the new rights", lambda: codes(billing.pipeline([["EXISTS", *others]])) == [len(others)])
            assert set(codes(billing.pipeline([["EXISTS", key] for key in own]))) == {"NOPERM"}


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
