"""Starting a cluster: what is refused, and the ways to secure it."""

import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import builds, clusters, programs, servers, tools
from harness.clusters import Cluster
from harness.programs import redis_cli


def refusal(*flags: str) -> str:
    command = [builds.tollgate("dev"), "serve", "--port", "0", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0 and "s3cret" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


def status(url: str, *flags: str) -> str:
    return programs.output(builds.tollgate("dev"), "cluster", "status", "--store", url, *flags)


def check_a_faulty_start_is_a_clear_error_and_harms_no_member() -> None:
    with Cluster() as cluster:
        member = cluster.start("--node-name", "first")
        cluster.settle()
        before, etcd = member.call("CLUSTER", "INFO"), ["--etcd", cluster.etcd_url]
        for flags, complaint in [
            (["--etcd", f"http://127.0.0.1:{servers.free_port()}"], "cannot reach etcd"),
            (["--etcd", "http://root:s3cret@127.0.0.1:1"], "--etcd-password"),
            ([*etcd, "--node-name", "first"], "the name first is in use"),
            ([*etcd, "--advertise", "0.0.0.0:6390"], "cannot advertise"),
            ([*etcd, "--advertise", f"127.0.0.1:{servers.free_port()}"], "cannot advertise"),
            ([*etcd, "--advertise", f"127.0.0.1:{member.port}"], "another node answers"),
            ([*etcd, "--password", "s3cret"], "its password is not this node's"),
        ]:
            assert complaint in refusal(*flags), flags
        assert member.call("CLUSTER", "INFO") == before

        other = cluster.start("--cluster", "other", "--node-name", "first")
        cluster.settle([other])
        assert member.call("CLUSTER", "INFO") == before


def check_a_refused_joiner_is_told_that_the_cluster_secret_is_the_cause() -> None:
    with Cluster("--password", "pw") as cluster:
        right, wrong = cluster.folder / "right", cluster.folder / "wrong"
        right.write_text("s3cret-1\n")
        wrong.write_text("s3cret-2\n")
        member = cluster.start("--cluster-secret-file", str(right))
        servers.wait_for("the member", member.is_ready)
        joiner = ["--etcd", cluster.etcd_url, "--password", "pw"]
        assert "this node's --cluster-secret-file" in refusal(*joiner, "--cluster-secret-file", str(wrong))
        assert "secret" in refusal(*joiner)


def check_peers_use_the_password_and_tls() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cert, key = programs.certificate(folder)
        tls = ["--tls-cert", cert, "--tls-key", key]
        with Cluster(*tls, "--password", "pw") as cluster:
            port = [cluster.start() for _ in range(2)][0].port
            store = [f"rediss://:pw@127.0.0.1:{port}", "--store-ca", cert]
            servers.wait_for("both to be ready", lambda: status(*store).count(" yes ") == 2)
            hits = redis_cli(port, "-c", "--tls", "--cacert", cert, "-a", "pw", stdin="RL.BAN a 1h\nRL.BAN b 1h\n")
            assert hits.count("3600000") == 2
            assert "its password" in refusal("--etcd", cluster.etcd_url, *tls, "--password", "s3cret")


def check_etcd_with_tls_a_client_certificate_and_a_password() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (cert, key), port = programs.certificate(folder), servers.free_port()
        url, secure = f"https://127.0.0.1:{port}", ["--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert]
        with clusters.etcd(Path(folder), port, *secure, "--auth-token-ttl", "1", scheme="https"):
            etcdctl = [tools.conda("etcdctl"), "--endpoints", url, "--cacert", cert, "--cert", cert, "--key", key]
            for step in [["user", "add", "root:pw"], ["user", "grant-role", "root", "root"], ["auth", "enable"]]:
                programs.output(*etcdctl, *step)
            flags = ["--etcd", url, "--etcd-ca", cert, "--etcd-cert", cert, "--etcd-key", key, "--etcd-user", "root"]
            assert "authentication failed" in refusal(*flags, "--etcd-password", "s3cret")
            with servers.node(*flags, "--etcd-password", "pw", build="dev") as node:
                assert node.call("RL.HIT", "k", "log", 1, "1h")[0] == 1
                time.sleep(3)  # Its token lapses, which is no outage.
                node.process.terminate()
                assert node.process.wait(30) == 0 and "WARN" not in node.output()


def check_status_and_metrics_show_each_node() -> None:
    with Cluster() as cluster:
        metrics = f"127.0.0.1:{servers.free_port()}"
        first = cluster.start("--metrics", metrics, "--node-name", "a")
        cluster.grow(2)
        for key in range(100):
            cluster.call("RL.HIT", key, "log", 1, "1h")
        cluster.wait_for_copies(100)
        rows = [line.split() for line in status(first.url()).splitlines()[1:]]
        assert [row[2:4] for row in rows] == [["active", "yes"]] * 3 and rows[-1][0] == "a"
        assert round(sum(float(row[4].rstrip("%")) for row in rows)) == sum(int(row[5]) for row in rows) == 100
        assert sum(len(redis_cli(node.port, "--scan").split()) for node in cluster.nodes) == 100
        assert urllib.request.urlopen(f"http://{metrics}/readyz").status == 200
        page = urllib.request.urlopen(f"http://{metrics}/metrics").read().decode()
        assert 'tollgate_cluster_phase{phase="active"} 1' in page and "tollgate_cluster_members 3" in page
        manual = (tools.ROOT / "docs/cluster.md").read_text()
        assert all(line.split()[2] in manual for line in page.splitlines() if "TYPE tollgate_cluster" in line)


def check_the_examples_use_only_flags_and_variables_that_exist() -> None:
    commands = ["serve", "gateway", "control"]
    helps = {command: programs.output(builds.tollgate("dev"), command, "--help") for command in commands}
    for name in ["compose.yaml", "kubernetes.yaml"]:
        text = (tools.ROOT / "docs/examples" / name).read_text()
        lines = re.findall(rf"\[\s*({'|'.join(commands)}),(.*?)\]", text, re.DOTALL)
        assert {command for command, _ in lines} == set(commands), name
        for command, arguments in lines:
            for flag in re.findall(r"--[a-z-]+", arguments):
                assert f" {flag} " in helps[command], f"{name}: {command} has no {flag}"
        # Only the nodes are set up through variables.
        for variable in re.findall(r"TOLLGATE_\w+", text):
            assert re.search(rf"\b{variable}\b", helps["serve"]), f"{name}: serve has no {variable}"
