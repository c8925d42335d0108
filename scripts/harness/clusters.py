"""A cluster on loopback, over a real etcd."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from . import resp, servers, tools

SLOTS = 16384
# etcd grants no lease shorter than 1.5 election timeouts.
LEASE_OF_8_S = ["--election-timeout", "5000"]


def etcd_program() -> str:
    return shutil.which("etcd") or tools.conda("etcd")


def etcd(folder: Path, port: int, *flags: str, scheme: str = "http") -> servers.Server:
    url, peer = f"{scheme}://127.0.0.1:{port}", f"http://127.0.0.1:{servers.free_port()}"
    clients = ["--listen-client-urls", url, "--advertise-client-urls", url]
    peers = ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", f"default={peer}"]
    return servers.Server([etcd_program(), "--data-dir", str(folder / "etcd"), *clients, *peers, *flags], port)


def settle(nodes: Callable[[], Sequence[servers.Server]]) -> None:
    """Waits until the nodes are ready, agree on who is a member, and serve every slot."""

    def is_settled() -> bool:
        members = nodes()
        epochs = {node.call("CLUSTER", "INFO") for node in members}
        return (
            len(epochs) == 1
            and f"cluster_known_nodes:{len(members)}\r" in epochs.pop()
            and all(node.info("node_ready") == "1" for node in members)
            and sum(int(node.info("served_slots")) for node in members) == SLOTS
        )

    servers.wait_for("the cluster to settle", is_settled, 60)


class Cluster:
    """Starts etcd, and ends all that it has started when its block does."""

    def __init__(self, *flags: str, build: str = "dev", etcd_flags: Sequence[str] = ()):
        self.flags, self.build, self.etcd_flags = flags, build, etcd_flags
        self.stack = ExitStack()
        self.started: list[servers.Server] = []

    def __enter__(self) -> Self:
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.etcd_port = servers.free_port()
        self.start_etcd()
        return self

    def __exit__(self, failure: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        for node in self.started:
            node.kill()
        self.stack.__exit__(failure, error, None)

    def start_etcd(self) -> None:
        self.etcd = self.stack.enter_context(etcd(self.folder, self.etcd_port, *self.etcd_flags))

    @property
    def etcd_url(self) -> str:
        return f"http://127.0.0.1:{self.etcd_port}"

    @property
    def nodes(self) -> list[servers.Server]:
        """Those that are running."""
        return [node for node in self.started if node.process.poll() is None]

    def start(self, *flags: str, port: int | None = None, core: int | None = None) -> servers.Server:
        common = ["--etcd", self.etcd_url, "--threads", "1", *self.flags]
        metrics_port = None if "--metrics" in [*common, *flags] else servers.free_port()
        if metrics_port:
            common += ["--metrics", f"127.0.0.1:{metrics_port}"]
        node = servers.node(*common, *flags, port=port, core=core, build=self.build)
        node.metrics_port = metrics_port
        self.started.append(self.stack.enter_context(node))
        return node

    def grow(self, count: int) -> list[servers.Server]:
        """Starts nodes all at once, and waits for the cluster to settle."""
        added = [self.start() for _ in range(count)]
        self.settle()
        return added

    def settle(self, nodes: Sequence[servers.Server] = ()) -> None:
        settle(lambda: nodes or self.nodes)

    def wait_for_copies(self, keys: int) -> None:
        """Waits until there are so many keys, and a follower has each."""
        fields = ["served_keys", "replica_keys"]
        servers.wait_for("the copies", lambda: all(sum(int(n.info(f)) for n in self.nodes) == keys for f in fields))

    def call(self, *args: object, via: servers.Server | None = None) -> resp.Reply:
        """Sends a command, and follows redirects."""
        port = (via or self.nodes[0]).port
        for _ in range(5):
            try:
                with resp.Connection(port) as connection:
                    return connection.call(*args)
            except resp.ReplyError as error:
                if not str(error).startswith("MOVED "):
                    raise
                port = int(str(error).rpartition(":")[2])
        raise RuntimeError("too many redirects")
