"""Follows "Rotating secrets" in docs/security.md, step by step."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import clusters, programs, servers, tools
from harness.servers import Server

# Every secret starts with this, so that one search of the logs covers them all.
MARK = "s3cret"


@dataclass
class Issued:
    """The PEM texts of a new CA, and of a certificate for loopback that it has signed."""

    ca: str
    cert: str
    key: str


def issue(name: str) -> Issued:
    request = [tools.conda("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    with tempfile.TemporaryDirectory() as folder:
        ca, ca_key, cert, key = (Path(folder, file) for file in ["ca", "ca-key", "cert", "key"])
        programs.output(*request, "-subj", f"/CN={name}", "-out", ca, "-keyout", ca_key)
        # etcd's JSON gateway refuses a client certificate that has a CN.
        leaf = ["-subj", "/O=leaf", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        programs.output(*request, *leaf, "-CA", ca, "-CAkey", ca_key, "-out", cert, "-keyout", key)
        return Issued(ca.read_text(), cert.read_text(), key.read_text())


def lines(*secrets: str) -> str:
    return "".join(f"{MARK}-{secret}\n" for secret in secrets)


class Files:
    """The secret files of all the servers."""

    def __init__(self, folder: Path, **texts: str):
        self.folder = folder
        self.write(**texts)

    def __getitem__(self, name: str) -> str:
        return str(self.folder / name)

    def write(self, **texts: str) -> None:
        for name, text in texts.items():
            (self.folder / "draft").write_text(text)
            (self.folder / "draft").rename(self[name])

    def step(self, readers: Sequence[Server], **texts: str) -> None:
        """Replaces files, and waits until each server that reads them has logged a reload."""
        reloaded = f"reloaded {self.folder}"
        before = {reader: reader.output().count(reloaded) for reader in readers}
        self.write(**texts)
        servers.wait_for(f"{list(texts)} to load", lambda: all(r.output().count(reloaded) > before[r] for r in readers))


def check_etcds_password_and_certificates_rotate() -> None:
    old, new, port = issue("old"), issue("new"), servers.free_port()
    url, metrics_port = f"https://127.0.0.1:{port}", servers.free_port()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        files = Files(Path(folder), ca=old.ca, cert=old.cert, key=old.key, password=lines("old"))

        def start_etcd(issued: Issued) -> Server:
            files.write(etcd_ca=issued.ca, etcd_cert=issued.cert, etcd_key=issued.key)
            own = ["--cert-file", files["etcd_cert"], "--key-file", files["etcd_key"]]
            clients = ["--trusted-ca-file", files["etcd_ca"], "--client-cert-auth"]
            return stack.enter_context(clusters.etcd(files.folder, port, *own, *clients, scheme="https"))

        def etcdctl(*args: str, stdin: str = "") -> None:
            tls = ["--cacert", files["ca"], "--cert", files["cert"], "--key", files["key"]]
            programs.output(tools.conda("etcdctl"), "--endpoints", url, *tls, *args, stdin=stdin)

        etcd = start_etcd(old)
        etcdctl("user", "add", f"root:{MARK}-old")
        etcdctl("user", "grant-role", "root", "root")
        etcdctl("auth", "enable")
        flags = ["--etcd", url, "--etcd-ca", files["ca"], "--etcd-cert", files["cert"], "--etcd-key", files["key"]]
        flags += ["--etcd-user", "root", "--etcd-password-file", files["password"]]
        node = stack.enter_context(servers.node(*flags, "--metrics", f"127.0.0.1:{metrics_port}", build="dev"))
        node.metrics_port = metrics_port
        assert node.call("RL.HIT", "k", "log", 9, "1h")[2] == 8

        files.step([node], password=lines("new", "old"))
        etcdctl("--user", f"root:{MARK}-old", "user", "passwd", "root", "--interactive=false", stdin=lines("new"))
        files.step([node], password=lines("new"))
        files.step([node], ca=old.ca + new.ca)
        files.step([node], cert=new.cert, key=new.key)
        # From here on, etcd accepts only the new secrets, and has no connection or token from before.
        etcd.kill()
        servers.wait_for("the node to miss etcd", lambda: node.metric("tollgate_cluster_etcd_up") == 0)
        start_etcd(new)
        servers.wait_for("the node to reach etcd", lambda: node.metric("tollgate_cluster_etcd_up") == 1)
        assert node.call("RL.HIT", "k", "log", 9, "1h")[2] == 7
        assert MARK not in node.output()
