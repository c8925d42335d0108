"""Hosts in network namespaces of their own, routed through this one, with links that can be cut."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from harness import programs, servers

HUB = "10.77.0.1"


def ip(*args: object, within: Sequence[str] = ()) -> None:
    programs.output(*within, "ip", *args)


class Host:
    def __init__(self, stack: ExitStack, number: int):
        self.address = f"10.77.{number}.2"
        holder = stack.enter_context(subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE))
        own = os.readlink("/proc/self/ns/net")
        servers.wait_for("a namespace", lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != own)
        self.enter = ["nsenter", "--target", str(holder.pid), "--net"]
        link = f"host{number}"
        ip("link", "add", link, "type", "veth", "peer", "name", "eth0", "netns", holder.pid)
        ip("address", "add", f"10.77.{number}.1/24", "dev", link)
        ip("link", "set", link, "up")
        ip("address", "add", f"{self.address}/24", "dev", "eth0", within=self.enter)
        for device in ["lo", "eth0"]:
            ip("link", "set", device, "up", within=self.enter)
        ip("route", "add", "default", "via", f"10.77.{number}.1", within=self.enter)

    def serve(self, command: Sequence[str], port: int) -> servers.Server:
        return servers.Server([*self.enter, *command], port, host=self.address)


def become_hub() -> None:
    """Only for a namespace that this program has made for itself."""
    ip("link", "set", "lo", "up")
    ip("address", "add", f"{HUB}/32", "dev", "lo")
    with open("/proc/sys/net/ipv4/ip_forward", "w") as setting:
        setting.write("1")


@contextmanager
def cut(host: Host, others: Sequence[Host]) -> Iterator[None]:
    """Drops every packet between a host and some others, with no word to either."""
    pairs = [(a.address, b.address) for other in others for a, b in [(host, other), (other, host)]]
    for source, target in pairs:
        ip("rule", "add", "from", source, "to", target, "blackhole")
    try:
        yield
    finally:
        for source, target in pairs:
            ip("rule", "delete", "from", source, "to", target, "blackhole")
