"""etcd, a cluster, a rules service and gateways."""

import itertools
import threading
from contextlib import ExitStack
from pathlib import Path

from harness import builds, clusters, control, network, servers

from . import traffic
from .secret_files import SecretFiles

NODES, GATEWAYS = 4, 3
FORWARD_PORT = 6490


class Fleet:
    def __init__(self, stack: ExitStack, folder: Path, backend_port: int, build: str):
        self.stack, self.folder, self.build = stack, folder, build
        self.etcd_host, *self.hosts = (network.Host(stack, number) for number in range(1, NODES + 3))
        self.secrets = SecretFiles(folder)
        # Held while a node starts.
        self.starting = threading.Lock()
        self.start_etcd()
        self.nodes: dict[network.Host, servers.Server] = {}
        self.started: list[servers.Server] = []
        for host in self.hosts[:NODES]:
            self.start_node(host)
        self.settle()
        tokens = ["--rules-token-file", str(self.secrets.service_tokens)]
        self.service = stack.enter_context(control.start(folder, *tokens, build=build))
        # Each version of the rules has another rate, which is too high to deny anything.
        self.rates = itertools.count(1000)
        self.gateways: list[servers.Server] = []
        self.reload_rules()
        self.gateways = [self.start_gateway(backend_port) for _ in range(GATEWAYS)]

    def start_etcd(self) -> None:
        self.etcd = self.stack.enter_context(self.etcd_host.serve_etcd(self.folder))

    def start_node(self, host: network.Host) -> None:
        flags = ["--etcd", self.etcd_host.etcd_url, "--forward-port", str(FORWARD_PORT)]
        flags += ["--password-file", str(self.secrets.node_passwords)]
        flags += ["--cluster-secret-file", str(self.secrets.cluster_secrets)]
        with self.starting:
            node = self.stack.enter_context(host.serve_node(self.build, *flags))
            # Only the cluster's secret may run RL.PEER.
            node.password_file = self.secrets.cluster_secrets
            self.nodes[host] = node
            self.started.append(node)

    def start_gateway(self, backend_port: int) -> servers.Server:
        """Unlike `control.follower`, it does not have the admin's token."""
        port = servers.free_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--upstream", f"http://127.0.0.1:{backend_port}"]
        flags += ["--metrics", "127.0.0.1:0", "--rules-cache", str(self.folder / "copy")]
        flags += ["--rules", f"http://127.0.0.1:{self.service.port}"]
        flags += ["--rules-token-file", str(self.secrets.gateway_token)]
        flags += ["--store", ",".join(node.url() for node in self.nodes.values()), "--store-timeout", "500ms"]
        flags += ["--store-password-file", str(self.secrets.client_password)]
        return self.stack.enter_context(servers.Server([builds.tollgate(self.build), "gateway", *flags], port))

    def settle(self) -> None:
        clusters.settle(self.supervised_nodes)
        self.settled_nodes = list(self.nodes.values())

    def balanced_nodes(self) -> list[servers.Server]:
        """Those that a balancer with a startup probe would use: they have been ready, and are still running."""
        return [node for node in self.settled_nodes if node.process.poll() is None]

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
        """Changes the rules, and waits until every gateway has them."""

        def reloads(gateway: servers.Server) -> int:
            return gateway.output().count("rules reloaded")

        before = {gateway: reloads(gateway) for gateway in self.gateways}
        control.call(self.service, "PUT", "/v1/rules", traffic.RULES % next(self.rates))
        servers.wait_for("the gateways to follow the rules", lambda: all(reloads(it) > before[it] for it in before))

    def log(self) -> str:
        """What the nodes, the gateways and the rules service have said, in order of time."""
        everybody = [*self.started, *self.gateways, self.service]
        return "".join(
            sorted(f"{line} [{it.host}:{it.port}]\n" for it in everybody for line in it.output().splitlines())
        )

    def lasting(self) -> dict[str, servers.Server]:
        gateways = {f"gateway {n + 1}": gateway for n, gateway in enumerate(self.gateways)}
        return {"node": next(iter(self.nodes.values())), "rules service": self.service, **gateways}
