"""A plain Redis client, which hits with ids through the nodes' forwarding ports."""

import random
import threading
import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass

from harness import resp

from .fleet import FORWARD_PORT, Fleet
from .senders import Senders
from .traffic import LIMIT, SERIAL_GAP_S, SERIAL_REQUESTS, SERIAL_SENDERS, Caller

# The share of allowed hits that are sent twice for no reason. Their ids must make them count once.
RESENT_SHARE = 0.25
LOST_CONNECTION = "a lost connection"


@dataclass
class Failure:
    sent: float
    # An error's code, or LOST_CONNECTION.
    cause: str


class PlainClient:
    """Its callers are serial. A decision is noted as a gateway would answer it, with 200 or 429."""

    def __init__(self, fleet: Fleet):
        self.fleet = fleet
        self.callers: dict[str, Caller] = {}
        self.failures: list[Failure] = []

    def start(self, senders: Senders) -> None:
        senders.start(SERIAL_SENDERS, self.send)

    def send(self, done: threading.Event) -> None:
        while not done.is_set():
            self.run_caller(f"plain-{uuid.uuid4().hex}", done)

    def run_caller(self, key: str, done: threading.Event) -> None:
        """After a failure, it connects to any node and sends the same hit again."""
        caller = Caller()
        self.callers[key] = caller
        while len(caller.statuses) < SERIAL_REQUESTS and not done.wait(SERIAL_GAP_S):
            sent = time.monotonic()
            try:
                with ExitStack() as stack:
                    node = self.connect(stack)
                    while len(caller.statuses) < SERIAL_REQUESTS and not done.wait(SERIAL_GAP_S):
                        sent = time.monotonic()
                        hit(node, key, caller)
            except resp.ReplyError as error:
                self.failures.append(Failure(sent, str(error).split()[0]))
            except OSError:
                self.failures.append(Failure(sent, LOST_CONNECTION))

    def connect(self, stack: ExitStack) -> resp.Connection:
        node = stack.enter_context(resp.Connection(FORWARD_PORT, random.choice(self.fleet.balanced_nodes()).host))
        node.call("AUTH", self.fleet.secrets.client_password.read_text().strip())
        return node


def hit(node: resp.Connection, key: str, caller: Caller) -> None:
    # The id changes only once the hit has a decision.
    command = ["RL.HIT", key, "log", LIMIT, "5m", "ID", len(caller.statuses)]
    is_allowed = node.call(*command)[0] == 1
    caller.last = time.monotonic()
    caller.statuses.append(200 if is_allowed else 429)
    if is_allowed:
        caller.arrivals.append(caller.last)
        if random.random() < RESENT_SHARE:
            node.call(*command)
