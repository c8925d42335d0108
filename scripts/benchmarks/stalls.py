"""Tells a node's own stalls from the machine's, by the node's CPU clock."""

import os
import socket
import struct
import threading
import time
from typing import Self

from harness import resp, servers

from . import contenders

PROBE_INTERVAL_S = 0.0005
# Linux's number for the option, which Python does not name.
SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("qq")


def time_ping(connection: socket.socket) -> float:
    """The seconds until the kernel had the reply. This thread may get to read it much later."""
    connection.sendall(resp.encode(["PING"]))
    sent_at = time.time()
    reply, stamps, _flags, _address = connection.recvmsg(64, socket.CMSG_SPACE(TIMESPEC.size))
    if reply != b"+PONG\r\n":
        raise RuntimeError(f"a probe got {reply!r}")
    [(_level, _kind, stamp)] = stamps
    seconds, nanoseconds = TIMESPEC.unpack(stamp)
    return float(seconds + nanoseconds / 1e9 - sent_at)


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
            connection.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            # The kernel takes a moment to start stamping.
            time.sleep(0.1)
            while not self.is_stopped.wait(PROBE_INTERVAL_S):
                cpu_before = self.node.cpu_seconds()
                waited = time_ping(connection.socket)
                cpu_spent = self.node.cpu_seconds() - cpu_before
                self.longest_ms = max(self.longest_ms, min(waited, cpu_spent) * 1000)
