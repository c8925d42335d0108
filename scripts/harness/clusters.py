"""A cluster on loopback, over a real etcd."""

import shutil
import tempfile
import time
from collections import defaultdict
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
        servers.wait_for("the copies", lambda: self.total("served_keys") == self.total("replica_keys") == keys)

    def call(self, *args: object, via: servers.Server | None = None) -> resp.Reply:
        """Sends a command, and follows redirects."""
        return self.pipeline([args], via)[0]

    def pipeline(self, commands: Sequence[resp.Command], via: servers.Server | None = None) -> list[resp.Reply]:
        """Sends commands, and follows redirects. The first error is raised."""
        first = via or self.nodes[0]
        replies: list[resp.Reply] = [None] * len(commands)
        unanswered = {f"{first.host}:{first.port}": list(range(len(commands)))}
        for _ in range(5):
            redirected = defaultdict(list)
            for address, indexes in unanswered.items():
                host, _colon, port = address.rpartition(":")
                with resp.Connection(int(port), host) as connection:
                    answers = connection.pipeline([commands[index] for index in indexes])
                for index, answer in zip(indexes, answers, strict=True):
                    if not isinstance(answer, resp.ReplyError):
                        replies[index] = answer
                    elif str(answer).startswith("MOVED "):
                        redirected[str(answer).split()[-1]].append(index)
                    else:
                        raise answer
            if not redirected:
                return replies
            unanswered = redirected
        raise RuntimeError("too many redirects")

    def total(self, field: str) -> int:
        """The sum of an INFO field over the nodes."""
        return sum(int(node.info(field)) for node in self.nodes)


def keys_served_by(node: servers.Server, keys: Sequence[str]) -> list[str]:
    replies = node.pipeline([["EXISTS", key] for key in keys])
    return [key for key, reply in zip(keys, replies, strict=True) if not isinstance(reply, resp.ReplyError)]


def first_answers(nodes: Sequence[servers.Server], commands: Sequence[resp.Command]) -> list[resp.Reply]:
    """Asks the nodes until one of them has served each command, and gives those replies."""
    answers: dict[int, resp.Reply] = {}

    def are_all_answered() -> bool:
        for node in nodes:
            for index, reply in enumerate(node.pipeline(commands)):
                if not isinstance(reply, resp.ReplyError):
                    answers.setdefault(index, reply)
        return len(answers) == len(commands)

    servers.wait_for("every key to be served", are_all_answered)
    return [answers[index] for index in range(len(commands))]


def failover_seconds(cluster: Cluster, victim: servers.Server, fault: Callable[[], object]) -> float:
    """How long after a fault the other nodes serve the victim's keys."""
    keys = keys_served_by(victim, [f"probe:{number}" for number in range(100)])
    others = [node for node in cluster.nodes if node is not victim]
    assert keys
    started = time.monotonic()
    fault()
    first_answers(others, [["EXISTS", key] for key in keys])
    return time.monotonic() - started
