"""Hosts in network namespaces of their own, routed through this one, with links that can be cut."""

import functools
import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import builds, clusters, programs, servers, tools

HUB = "10.77.0.1"
# It names the namespace that this program was first started in.
OUTER_NETWORK = "SCRIPTS_OUTER_NETWORK"
NODE_PORT, METRICS_PORT, ETCD_PORT = 6390, 9390, 2379

# Each routing rule gets its own, below that of the main table.
_priorities = itertools.cycle(range(1, 32_000))


def own_network() -> str:
    return os.readlink("/proc/self/ns/net")


def is_isolated() -> bool:
    """Whether this program has a namespace of its own."""
    return os.environ.get(OUTER_NETWORK) not in (None, own_network())


def isolated_command(build: str, *args: str) -> list[str]:
    """Runs this program again, in a new namespace. That has no way out, so this installs what a cluster needs."""
    builds.tollgate(build)
    tools.debian("ip", "iproute2")
    clusters.etcd_program()
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    return ["env", f"{OUTER_NETWORK}={own_network()}", *unshare, sys.executable, sys.argv[0], *args]


def isolated(check: Callable[[], None]) -> Callable[[], None]:
    """Runs a check in a namespace of its own. It needs Linux, and root or user namespaces."""

    @functools.wraps(check)
    def run() -> None:
        if is_isolated():
            become_hub()
            check()
        else:
            tools.conda("prometheus")
            programs.output(*isolated_command("dev", check.__name__.removeprefix("check_")))

    return run


def ip(*args: object, within: Sequence[str] = ()) -> None:
    programs.output(*within, "ip", *args)


class Host:
    def __init__(self, stack: ExitStack, number: int):
        self.address = f"10.77.{number}.2"
        self.etcd_url = f"http://{self.address}:{ETCD_PORT}"
        holder = stack.enter_context(subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE))
        servers.wait_for("a namespace", lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != own_network())
        self.enter = ["nsenter", "--target", str(holder.pid), "--net"]
        link = f"host{number}"
        ip("link", "add", link, "type", "veth", "peer", "name", "eth0", "netns", holder.pid)
        ip("address", "add", f"10.77.{number}.1/24", "dev", link)
        ip("link", "set", link, "up")
        ip("address", "add", f"{self.address}/24", "dev", "eth0", within=self.enter)
        for device in ["lo", "eth0"]:
            ip("link", "set", device, "up", within=self.enter)
        ip("route", "add", "default", "via", f"10.77.{number}.1", within=self.enter)

    def serve_etcd(self, folder: Path) -> servers.Server:
        urls = ["--listen-client-urls", self.etcd_url, "--advertise-client-urls", self.etcd_url]
        command = [clusters.etcd_program(), "--data-dir", str(folder / "etcd"), *urls]
        return servers.Server([*self.enter, *command], ETCD_PORT, host=self.address)

    def serve_node(self, build: str, *flags: str) -> servers.Server:
        listen = ["--bind", self.address, "--metrics", f"{self.address}:{METRICS_PORT}", "--no-protected-mode"]
        command = [builds.tollgate(build), "serve", *listen, "--threads", "1", *flags]
        node = servers.Server([*self.enter, *command], NODE_PORT, host=self.address)
        node.metrics_port = METRICS_PORT
        return node


def become_hub() -> None:
    assert is_isolated(), "this would change the machine's own network"
    ip("link", "set", "lo", "up")
    ip("address", "add", f"{HUB}/32", "dev", "lo")
    with open("/proc/sys/net/ipv4/ip_forward", "w") as setting:
        setting.write("1")


@contextmanager
def cut(host: Host, others: Sequence[Host]) -> Iterator[None]:
    """Drops every packet between a host and some others, with no word to either. Cuts may overlap."""
    with ExitStack() as undo:
        for other in others:
            for source, target in [(host, other), (other, host)]:
                rule = ["from", source.address, "to", target.address, "blackhole", "priority", next(_priorities)]
                ip("rule", "add", *rule)
                undo.callback(ip, "rule", "delete", *rule)
        yield


@contextmanager
def refuse(first: Host, second: Host) -> Iterator[None]:
    """Resets the connections between two hosts, and refuses new ones, as a firewall that rejects does.

    Each host takes the other's address as its own, and nothing listens there.
    """
    with ExitStack() as undo:
        for host, other in [(first, second), (second, first)]:
            address = [f"{other.address}/32", "dev", "lo"]
            ip("address", "add", *address, within=host.enter)
            undo.callback(ip, "address", "delete", *address, within=host.enter)
        yield


class NetworkCluster(clusters.Cluster):
    """A cluster in which etcd and each node have a host of their own."""

    def start_etcd(self) -> None:
        self.etcd_host = Host(self.stack, 1)
        self.hosts: dict[servers.Server, Host] = {}
        self.etcd = self.stack.enter_context(self.etcd_host.serve_etcd(self.folder))

    @property
    def etcd_url(self) -> str:
        return self.etcd_host.etcd_url

    def start(self, *flags: str, port: int | None = None, core: int | None = None) -> servers.Server:
        host = Host(self.stack, 2 + len(self.hosts))
        node = self.stack.enter_context(host.serve_node(self.build, "--etcd", self.etcd_url, *self.flags, *flags))
        self.started.append(node)
        self.hosts[node] = host
        return node
