"""Tells a node's own stalls from the machine's, by the node's CPU clock."""

import os
import threading
import time
from typing import Self

from harness import resp, servers

from . import contenders

PROBE_INTERVAL_S = 0.0005


class StallWatch:
    """Probes a node that has one worker, and finds the longest wait that the node's own work explains.

    A wait is the node's own only as far as any of its threads ran meanwhile. The rest is the machine's.
    """

    def __init__(self, node: servers.Server):
        self.node = node
        self.longest_ms = 0.0
        self.is_stopped = threading.Event()
        self.thread = threading.Thread(target=self._probe)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        was_probing = self.thread.is_alive()
        self.is_stopped.set()
        self.thread.join()
        if not was_probing:
            raise RuntimeError("the probes failed")

    def _probe(self) -> None:
        os.sched_setaffinity(0, {contenders.LOAD_CORE})
        with resp.Connection(self.node.port) as connection:
            while not self.is_stopped.wait(PROBE_INTERVAL_S):
                started, cpu_before = time.monotonic(), self.node.cpu_seconds()
                connection.call("PING")
                waited, cpu_spent = time.monotonic() - started, self.node.cpu_seconds() - cpu_before
                self.longest_ms = max(self.longest_ms, min(waited, cpu_spent) * 1000)
