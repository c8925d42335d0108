"""etcd, a cluster, a rules service and gateways."""

import random
from contextlib import ExitStack
from pathlib import Path

from harness import clusters, control, network, servers

from . import traffic

NODES, GATEWAYS = 4, 3


class Fleet:
    def __init__(self, stack: ExitStack, folder: Path, backend_port: int, build: str):
        self.stack, self.folder, self.build = stack, folder, build
        self.etcd_host, *self.hosts = (network.Host(stack, number) for number in range(1, NODES + 3))
        self.start_etcd()
        self.nodes: dict[network.Host, servers.Server] = {}
        self.started: list[servers.Server] = []
        for host in self.hosts[:NODES]:
            self.start_node(host)
        self.settle()
        self.service = stack.enter_context(control.start(folder, build=build))
        self.reload_rules()
        store = ["--store", ",".join(node.url() for node in self.nodes.values())]
        flags = [*store, "--store-timeout", "500ms", "--upstream", f"http://127.0.0.1:{backend_port}"]
        own = ["--metrics", "127.0.0.1:0", "--rules-cache", str(folder / "copy")]
        self.gateways = [
            stack.enter_context(control.follower(self.service, *flags, *own, build=build)) for _ in range(GATEWAYS)
        ]

    def start_etcd(self) -> None:
        self.etcd = self.stack.enter_context(self.etcd_host.serve_etcd(self.folder))

    def start_node(self, host: network.Host) -> None:
        node = self.stack.enter_context(host.serve_node(self.build, "--etcd", self.etcd_host.etcd_url))
        self.nodes[host] = node
        self.started.append(node)

    def settle(self) -> None:
        clusters.settle(self.supervised_nodes)

    def supervised_nodes(self) -> list[servers.Server]:
        """A node that starts while etcd is down exits. It is started again, as a supervisor would."""
        for host, node in list(self.nodes.items()):
            if node.process.poll() is None:
                continue
            if "cannot reach etcd" not in node.output().splitlines()[-1]:
                raise RuntimeError(f"the node at {host.address} has exited with {node.process.returncode}")
            self.start_node(host)
        return list(self.nodes.values())

    def incarnations(self) -> dict[servers.Server, str]:
        """A running node gets a new incarnation only when it is evicted."""
        return {node: node.call("RL.PEER", 1, "default", 1, 0).split()[1] for node in self.nodes.values()}

    def reload_rules(self) -> None:
        control.call(self.service, "PUT", "/v1/rules", traffic.RULES % random.randrange(1000, 2000))

    def log(self) -> str:
        """What the nodes and gateways have said, in order of time."""
        everybody = [*self.started, *self.gateways]
        return "".join(
            sorted(f"{line} [{it.host}:{it.port}]\n" for it in everybody for line in it.output().splitlines())
        )

    def lasting(self) -> dict[str, servers.Server]:
        gateways = {f"gateway {n + 1}": gateway for n, gateway in enumerate(self.gateways)}
        return {"node": next(iter(self.nodes.values())), "rules service": self.service, **gateways}
