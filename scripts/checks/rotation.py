"""Follows "Rotating secrets" in docs/security.md, step by step."""

import http.client
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import builds, clusters, programs, servers, tools
from harness.clusters import Cluster
from harness.servers import Server

LIMIT = 100_000
RULES = f"""
[[rules]]
name = "all"
by = ["header:x-api-key"]
limits = ["{LIMIT}/h log"]
on_failure = "closed"
"""
KEYS_PER_CALLER = 30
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


def users_file(*passwords: str) -> str:
    listed = lines(*passwords).split()
    return f'[[users]]\nname = "gateway"\npasswords = {listed}\nrole = "decide"\nkeys = ["rl:"]\n'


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


def tollgate(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([builds.tollgate("dev"), *args], capture_output=True, text=True, timeout=60)


class Fleet:
    """Three nodes with TLS, a rules service, a gateway that is `default` and one that is a named user."""

    def __init__(self, cluster: Cluster, stack: ExitStack, files: Files):
        self.cluster, self.stack, self.files = cluster, stack, files
        self.restarts = 0
        self.ports = [self.start_node(servers.free_port()).port for _ in range(3)]
        self.settle()
        tokens = ["--admin-token-file", files["admin_tokens"], "--rules-token-file", files["rules_tokens"]]
        self.service = self.start("control", "--db", files["rules.db"], *tokens)
        assert self.apply_rules(files["admin_tokens"])
        self.default_gateway = self.start_gateway("default", files["default_password"])
        self.user_gateway = self.start_gateway("gateway", files["user_password"])
        self.gateways = [self.default_gateway, self.user_gateway]

    def start(self, *args: str) -> Server:
        port = servers.free_port()
        return self.stack.enter_context(Server([builds.tollgate("dev"), *args, "--listen", f"127.0.0.1:{port}"], port))

    def start_node(self, port: int) -> Server:
        files = self.files
        tls = ["--tls-cert", files["cert"], "--tls-key", files["key"], "--tls-ca", files["ca"]]
        logins = ["--password-file", files["passwords"], "--users", files["users"]]
        return self.cluster.start(*tls, *logins, "--cluster-secret-file", files["cluster_secret"], port=port)

    def start_gateway(self, user: str, password_file: str) -> Server:
        rules = ["--rules", f"http://127.0.0.1:{self.service.port}", "--rules-token-file", self.files["gateway_token"]]
        store = self.store_flags(user, password_file, self.files["ca"])
        # A busy machine must not trigger the failure policy.
        return self.start("gateway", *rules, *store, "--store-timeout", "10s")

    def store_flags(self, user: str, password_file: str, ca_file: str) -> list[str]:
        url = f"rediss://{user}@127.0.0.1:{self.ports[0]}"
        return ["--store", url, "--store-password-file", password_file, "--store-ca", ca_file]

    def status(self, user: str, password_file: str, ca_file: str) -> subprocess.CompletedProcess[str]:
        """Opens a new connection to every node."""
        return tollgate("cluster", "status", *self.store_flags(user, password_file, ca_file))

    def settle(self) -> None:
        login = ["default", self.files["default_password"], self.files["ca"]]
        servers.wait_for("three ready nodes", lambda: self.status(*login).stdout.count(" yes ") == 3, 60)

    def restart_a_node(self) -> None:
        """The gateways and the peers must then log in to it anew."""
        port = self.ports[self.restarts % len(self.ports)]
        self.restarts += 1
        node = next(node for node in self.cluster.nodes if node.port == port)
        node.process.terminate()
        assert node.process.wait(60) == 0
        self.start_node(port)
        self.settle()

    def apply_rules(self, token_file: str) -> bool:
        to = ["--to", f"http://127.0.0.1:{self.service.port}", "--admin-token-file", token_file]
        return tollgate("rules", "apply", self.files["rules"], *to).returncode == 0


def call_until(stop: threading.Event, gateway: Server) -> int:
    """Each answer must be a 200 that shows every earlier request on its key. Gives the number of rounds."""
    rounds = 0
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=60)) as connection:
        while not stop.wait(0.01):
            rounds += 1
            for key in range(KEYS_PER_CALLER):
                connection.request("GET", "/", headers={"X-Forwarded-Uri": "/", "X-Api-Key": f"{gateway.port}-{key}"})
                response = connection.getresponse()
                response.read()
                answer = (response.status, response.headers["X-RateLimit-Remaining"])
                assert answer == (200, str(LIMIT - rounds)), f"{answer} in round {rounds}"
    return rounds


@contextmanager
def exact_load(gateways: Sequence[Server]) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call_until, stop, gateway) for gateway in gateways]
        try:
            yield
        finally:
            stop.set()
        assert all(caller.result() > 20 for caller in callers)


def rotate_default_password(fleet: Fleet, files: Files) -> None:
    files.step(fleet.cluster.nodes, passwords=lines("old", "new"))
    files.step(fleet.cluster.nodes, passwords=lines("new", "old"))
    files.step([fleet.default_gateway], default_password=lines("new"))
    files.step(fleet.cluster.nodes, passwords=lines("new"))
    files.write(retired=lines("old"))
    assert "WRONGPASS" in fleet.status("default", files["retired"], files["ca"]).stderr


def rotate_user_password(fleet: Fleet, files: Files) -> None:
    files.step(fleet.cluster.nodes, users=users_file("user-old", "user-new"))
    files.step([fleet.user_gateway], user_password=lines("user-new"))
    files.step(fleet.cluster.nodes, users=users_file("user-new"))
    files.write(retired=lines("user-old"))
    assert "WRONGPASS" in fleet.status("gateway", files["retired"], files["ca"]).stderr


def rotate_cluster_secret(fleet: Fleet, files: Files) -> None:
    files.step(fleet.cluster.nodes, cluster_secret=lines("peer-old", "peer-new"))
    files.step(fleet.cluster.nodes, cluster_secret=lines("peer-new", "peer-old"))
    files.step(fleet.cluster.nodes, cluster_secret=lines("peer-new"))
    login = ["--tls", "--cacert", files["ca"], "AUTH"]
    assert "WRONGPASS" in programs.redis_cli(fleet.ports[0], *login, f"{MARK}-peer-old")
    assert "OK" in programs.redis_cli(fleet.ports[0], *login, f"{MARK}-peer-new")


def rotate_certificate(fleet: Fleet, files: Files, old: Issued, new: Issued) -> None:
    files.step([*fleet.cluster.nodes, *fleet.gateways], ca=old.ca + new.ca)
    files.step(fleet.cluster.nodes, cert=new.cert, key=new.key)
    files.step([*fleet.cluster.nodes, *fleet.gateways], ca=new.ca)
    files.write(retired=old.ca)
    assert "TLS" in fleet.status("default", files["default_password"], files["retired"]).stderr


def rotate_tokens(fleet: Fleet, files: Files) -> None:
    files.step([fleet.service], rules_tokens=lines("rules-old", "rules-new"))
    files.step([fleet.service], admin_tokens=lines("admin-old", "admin-new"))
    files.step(fleet.gateways, gateway_token=lines("rules-new"))
    files.step([fleet.service], rules_tokens=lines("rules-new"))
    files.step([fleet.service], admin_tokens=lines("admin-new"))
    files.write(retired=lines("admin-old"), rules=f"{RULES}# A new version.\n")
    assert not fleet.apply_rules(files["retired"])
    assert fleet.apply_rules(files["admin_tokens"])
    servers.wait_for("the new rules", lambda: all("rules reloaded" in gateway.output() for gateway in fleet.gateways))


def check_every_secret_rotates_under_load() -> None:
    old, new = issue("old"), issue("new")
    with Cluster() as cluster, ExitStack() as stack:
        files = Files(cluster.folder, rules=RULES, ca=old.ca, cert=old.cert, key=old.key)
        files.write(passwords=lines("old"), default_password=lines("old"), cluster_secret=lines("peer-old"))
        files.write(users=users_file("user-old"), user_password=lines("user-old"))
        files.write(admin_tokens=lines("admin-old"), rules_tokens=lines("rules-old"), gateway_token=lines("rules-old"))
        fleet = Fleet(cluster, stack, files)
        with exact_load(fleet.gateways):
            for rotate in [rotate_default_password, rotate_user_password, rotate_cluster_secret, rotate_tokens]:
                rotate(fleet, files)
                fleet.restart_a_node()
            rotate_certificate(fleet, files, old, new)
            fleet.restart_a_node()
        secrets = [MARK, old.key.splitlines()[2], new.key.splitlines()[2]]
        for server in [*cluster.started, *fleet.gateways, fleet.service]:
            assert not any(secret in server.output() for secret in secrets)
        assert not any("ERROR" in server.output() for server in [*fleet.gateways, fleet.service])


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
        for name in ["password", "cert"]:
            assert node.metric(f'tollgate_file_faulty{{file="{files[name]}"}}') == 0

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
