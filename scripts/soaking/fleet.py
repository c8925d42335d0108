"""etcd, a cluster, a rules service and gateways, and what can befall them."""

import random
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness import builds, clusters, control, servers

from . import network, traffic

NODES, GATEWAYS = 3, 3


class Fleet:
    """The first node is never restarted, so that its memory and descriptors can be watched to the end."""

    def __init__(self, stack: ExitStack, folder: Path, backend_port: int, chance: random.Random):
        self.stack, self.folder, self.chance = stack, folder, chance
        self.etcd_host, *self.hosts = (network.Host(stack, number) for number in range(1, NODES + 3))
        self.etcd_url = f"http://{self.etcd_host.address}:2379"
        self.start_etcd()
        self.nodes: dict[network.Host, servers.Server] = {}
        self.started: list[servers.Server] = []
        for host in self.hosts[:NODES]:
            self.start_node(host)
        self.settle()
        self.service = stack.enter_context(control.start(folder))
        self.reload_rules()
        store = ["--store", ",".join(node.url() for node in self.nodes.values())]
        flags = [*store, "--store-timeout", "500ms", "--upstream", f"http://127.0.0.1:{backend_port}"]
        own = ["--metrics", "127.0.0.1:0", "--rules-cache", str(folder / "copy")]
        self.gateways = [stack.enter_context(control.follower(self.service, *flags, *own)) for _ in range(GATEWAYS)]

    def start_etcd(self) -> None:
        flags = ["--data-dir", str(self.folder / "etcd"), "--listen-client-urls", self.etcd_url]
        command = [clusters.etcd_program(), *flags, "--advertise-client-urls", self.etcd_url]
        self.etcd = self.stack.enter_context(self.etcd_host.serve(command, 2379))

    def start_node(self, host: network.Host) -> None:
        flags = ["--bind", host.address, "--etcd", self.etcd_url, "--threads", "1", "--no-protected-mode"]
        self.nodes[host] = self.stack.enter_context(host.serve([builds.tollgate(), "serve", *flags], 6390))
        self.started.append(self.nodes[host])

    def settle(self) -> None:
        clusters.settle(lambda: list(self.nodes.values()))

    def pause(self, least: float = 1) -> None:
        time.sleep(self.chance.uniform(least, 8))

    def freeze(self, server: servers.Server) -> None:
        server.process.send_signal(signal.SIGSTOP)
        self.pause()
        server.process.send_signal(signal.SIGCONT)

    def replace_node(self) -> None:
        old, new = self.chance.choice(list(self.nodes)[1:]), next(it for it in self.hosts if it not in self.nodes)
        self.start_node(new)
        self.pause(0)
        leaver = self.nodes.pop(old).process
        leaver.terminate()
        if leaver.wait(60) != 0:
            raise RuntimeError("a node did not leave cleanly")

    def kill_node(self) -> None:
        host = self.chance.choice(list(self.nodes)[1:])
        self.nodes[host].kill()
        self.pause(0)
        self.start_node(host)

    def freeze_node(self) -> None:
        self.freeze(self.chance.choice(list(self.nodes.values())))

    def cut_node_off(self) -> None:
        """From etcd and its peers. The gateways still reach it."""
        host = self.chance.choice(list(self.nodes))
        with network.cut(host, [it for it in [self.etcd_host, *self.hosts] if it is not host]):
            self.pause()

    def cut_node_from_etcd(self) -> None:
        with network.cut(self.chance.choice(list(self.nodes)), [self.etcd_host]):
            self.pause()

    def cut_two_nodes_apart(self) -> None:
        first, second = self.chance.sample(list(self.nodes), 2)
        with network.cut(first, [second]):
            self.pause()

    def kill_etcd(self) -> None:
        self.etcd.kill()
        self.pause()
        self.start_etcd()

    def replace_etcd(self) -> None:
        """With an empty one."""
        self.etcd.kill()
        shutil.rmtree(self.folder / "etcd")
        self.pause()
        self.start_etcd()

    def freeze_etcd(self) -> None:
        self.freeze(self.etcd)

    def reload_rules(self) -> None:
        control.call(self.service, "PUT", "/v1/rules", traffic.RULES % self.chance.randrange(1000, 2000))

    def events(self) -> dict[Callable[[], None], str]:
        """Each event, and which row of the promises in docs/cluster.md it falls under."""
        harmless = [self.replace_node, self.cut_two_nodes_apart, self.kill_etcd, self.replace_etcd, self.freeze_etcd]
        cuts = [self.freeze_node, self.cut_node_off, self.cut_node_from_etcd]
        return {**dict.fromkeys(harmless, "exact"), self.kill_node: "killed", **dict.fromkeys(cuts, "cut off")}

    def log(self) -> str:
        """What the nodes and gateways have said, in order of time."""
        everybody = [*self.started, *self.gateways]
        return "".join(
            sorted(f"{line} [{it.host}:{it.port}]\n" for it in everybody for line in it.output().splitlines())
        )

    def lasting(self) -> dict[str, servers.Server]:
        gateways = {f"gateway {n + 1}": gateway for n, gateway in enumerate(self.gateways)}
        return {"node": next(iter(self.nodes.values())), "rules service": self.service, **gateways}
