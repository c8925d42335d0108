"""What can befall the fleet, one fault at a time or two at once."""

import itertools
import random
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import network, servers

from .bounds import Effect, Fault
from .fleet import Fleet
from .rotations import Rotation


class Round:
    """The faults of one event, and the rotation of a secret among them. Each fault takes its own victims."""

    def __init__(self, fleet: Fleet, chance: random.Random, injections: Sequence["Injection"]):
        self.fleet, self.chance, self.injections = fleet, chance, injections
        self.first_host = next(iter(fleet.nodes))
        self.untouched = chance.sample(list(fleet.nodes), len(fleet.nodes))
        self.lock = threading.Lock()
        # The nodes that the cluster may rightly evict.
        self.silenced: list[servers.Server] = []

    def run(self, rotation: Rotation) -> tuple[list[Fault], str]:
        """Gives the faults, and the secret that was retired."""

        def rotate(delay: float) -> str:
            time.sleep(delay)
            return rotation(self.fleet)

        def inject(injection: Injection, delay: float) -> Fault:
            time.sleep(delay)
            fault = Fault(injection.__name__.replace("_", " "), EFFECTS[injection], time.monotonic())
            injection(self)
            return fault

        delays = [0, self.chance.uniform(0, 3)]
        with ThreadPoolExecutor() as pool:
            retired = pool.submit(rotate, self.chance.uniform(0, 3))
            return list(pool.map(inject, self.injections, delays)), retired.result()

    def victim(self, for_restart: bool = False) -> network.Host:
        """The first node is never restarted, so that its memory and descriptors can be watched to the end."""
        with self.lock:
            host = next(host for host in self.untouched if not (for_restart and host is self.first_host))
            self.untouched.remove(host)
            return host

    def pause(self, least: float = 1) -> None:
        time.sleep(self.chance.uniform(least, 8))

    def freeze(self, server: servers.Server) -> None:
        server.process.send_signal(signal.SIGSTOP)
        self.pause()
        server.process.send_signal(signal.SIGCONT)

    def replace_node(self) -> None:
        old = self.victim(for_restart=True)
        self.fleet.start_node(next(host for host in self.fleet.hosts if host not in self.fleet.nodes))
        self.pause(0)
        leaver = self.fleet.nodes.pop(old).process
        leaver.terminate()
        if leaver.wait(60) != 0 and len(self.injections) == 1:
            raise RuntimeError("a node did not leave cleanly")

    def kill_node(self) -> None:
        host = self.victim(for_restart=True)
        self.fleet.nodes[host].kill()
        self.pause(0)
        self.fleet.start_node(host)

    def freeze_node(self) -> None:
        node = self.fleet.nodes[self.victim()]
        self.silenced.append(node)
        self.freeze(node)

    def cut_node_off(self) -> None:
        """From etcd and its peers. The gateways still reach it."""
        host = self.victim()
        self.silenced.append(self.fleet.nodes[host])
        with network.cut(host, [other for other in [self.fleet.etcd_host, *self.fleet.hosts] if other is not host]):
            self.pause()

    def cut_node_from_etcd(self) -> None:
        with network.cut(self.victim(), [self.fleet.etcd_host]):
            self.pause()

    def cut_two_nodes_apart(self) -> None:
        with network.cut(self.victim(), [self.victim()]):
            self.pause()

    def make_two_nodes_refuse_each_other(self) -> None:
        with network.refuse(self.victim(), self.victim()):
            self.pause()

    def kill_etcd(self) -> None:
        self.fleet.etcd.kill()
        self.pause()
        self.fleet.start_etcd()

    def replace_etcd(self) -> None:
        """With an empty one."""
        self.fleet.etcd.kill()
        shutil.rmtree(self.fleet.folder / "etcd")
        self.pause()
        self.fleet.start_etcd()

    def freeze_etcd(self) -> None:
        self.freeze(self.fleet.etcd)


Injection = Callable[[Round], None]

ETCD_FAULTS: list[Injection] = [Round.kill_etcd, Round.replace_etcd, Round.freeze_etcd]
EFFECTS: dict[Injection, Effect] = {
    **dict.fromkeys(ETCD_FAULTS, Effect.NONE),
    Round.cut_node_from_etcd: Effect.NONE,
    Round.cut_two_nodes_apart: Effect.BROKEN_LINK,
    Round.make_two_nodes_refuse_each_other: Effect.BROKEN_LINK,
    Round.replace_node: Effect.HAND_OVER,
    Round.kill_node: Effect.KILL,
    Round.freeze_node: Effect.SILENCE,
    Round.cut_node_off: Effect.SILENCE,
}


def can_overlap(pair: Sequence[Injection]) -> bool:
    """There is one etcd, and one spare host."""
    return not all(fault in ETCD_FAULTS for fault in pair) and not all(fault == Round.replace_node for fault in pair)


def schedule(chance: random.Random) -> Iterator[Sequence[Injection]]:
    """A single fault, then two pairs, and so on. None comes again until all of its sort have come."""

    def shuffled_forever(deck: Sequence[Sequence[Injection]]) -> Iterator[Sequence[Injection]]:
        while True:
            yield from chance.sample(deck, len(deck))

    singles = shuffled_forever([[fault] for fault in EFFECTS])
    pairs = shuffled_forever(list(filter(can_overlap, itertools.product(EFFECTS, repeat=2))))
    while True:
        yield from [next(singles), next(pairs), next(pairs)]
