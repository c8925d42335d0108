"""An etcd that is not set up as the defaults are, or that is in trouble."""

import tempfile
from pathlib import Path

from harness import clusters, programs, servers, tools
from harness.clusters import Cluster

from .cluster_setup import refusal


def etcdctl(url: str, *args: object, stdin: str = "") -> str:
    return programs.output(tools.conda("etcdctl"), "--endpoints", url, *args, stdin=stdin)


def turn_authentication_on(url: str, *flags: str) -> None:
    """The user `node` may do no more than the manual asks for. Both users have the password `pw`."""
    for step in [
        "user add root:pw",
        "user grant-role root root",
        "role add tollgate",
        "role grant-permission tollgate --prefix readwrite /tollgate/",
        "user add node:pw",
        "user grant-role node tollgate",
        "auth enable",
    ]:
        etcdctl(url, *flags, *step.split())


def check_a_killed_node_rejoins_under_a_longer_lease_than_it_asked_for() -> None:
    with Cluster(etcd_flags=clusters.LEASE_OF_8_S) as cluster:
        # It is alone, so no peer frees its name before the lease ends.
        [node] = cluster.grow(1)
        assert "a lease of 8 s" in node.output()
        node.kill()
        cluster.settle([cluster.start(port=node.port)])


def check_a_refusal_has_etcds_reason_and_what_to_change() -> None:
    with tempfile.TemporaryDirectory() as folder:
        port = servers.free_port()
        with clusters.etcd(Path(folder, "plain"), port, "--enable-grpc-gateway=false"):
            assert "--enable-grpc-gateway=true" in refusal("--etcd", f"http://127.0.0.1:{port}")

        cert, key = programs.certificate(folder)
        url = f"https://127.0.0.1:{port}"
        secure = ["--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert, "--client-cert-auth"]
        with clusters.etcd(Path(folder, "secure"), port, *secure, scheme="https"):
            turn_authentication_on(url, "--cacert", cert, "--cert", cert, "--key", key)
            complaint = refusal("--etcd", url, "--etcd-ca", cert, "--etcd-cert", cert, "--etcd-key", key)
            assert "CommonName of client" in complaint and "a certificate with no CN" in complaint, complaint


def check_the_nospace_alarm_shows_on_an_idle_node_whose_user_is_not_root() -> None:
    def wait_for_gauges(up: int, alarm: int) -> None:
        names = ["tollgate_cluster_etcd_up", "tollgate_cluster_etcd_alarm"]
        servers.wait_for(f"up {up} and alarm {alarm}", lambda: [node.metric(name) for name in names] == [up, alarm])

    login = ["--etcd-user", "node", "--etcd-password", "pw"]
    with Cluster(*login, etcd_flags=["--quota-backend-bytes", "1000000"]) as cluster:
        url = cluster.etcd_url
        turn_authentication_on(url)
        assert "give --etcd-user" in refusal("--etcd", url)
        [node] = cluster.grow(1)
        wait_for_gauges(up=1, alarm=0)

        try:
            etcdctl(url, "--user", "root:pw", "put", "too-big", stdin="x" * 1_000_000)
        except RuntimeError as error:
            assert "database space exceeded" in str(error)
        wait_for_gauges(up=0, alarm=1)
        assert node.call("RL.HIT", "k", "log", 1, "1h")[0] == 1
        assert "etcdctl alarm disarm" in refusal("--etcd", url, *login)
        assert node.output().count("NOSPACE") == 1

        etcdctl(url, "--user", "root:pw", "alarm", "disarm")
        wait_for_gauges(up=1, alarm=0)
        assert "/probe" not in etcdctl(url, "--user", "root:pw", "get", "--prefix", "--keys-only", "/tollgate/")
