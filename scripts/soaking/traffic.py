"""Callers and a backend, which both note what they see."""

import http.client
import http.server
import random
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

LIMIT = 20
# A caller lives for so long, and sends about three times its limit.
LIFE_S, CALLERS, SENDERS, GAP_S = 8, 32, 12, 0.04
# These have used their limit up before any fault, and must not get through again while a copy is in reach.
SPENT = [f"spent-{n}" for n in range(200)]
RULES = f"""
client = ["header:x-api-key"]
on_failure = "closed"
rules = [
  {{ name = "brief", paths = ["/brief"], limits = ["{LIMIT}/min log", "%d/min token"] }},
  {{ name = "lasting", paths = ["/lasting"], limits = ["1/400d log"] }},
]
"""


@dataclass
class Caller:
    first: float = field(default_factory=time.monotonic)
    last: float = 0
    statuses: list[int] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)


class Traffic:
    def __init__(self) -> None:
        self.callers: defaultdict[str, Caller] = defaultdict(Caller)
        # When each request that got neither 200 nor 429 was sent, and its status.
        self.failures: list[tuple[float, int]] = []
        self.done = threading.Event()
        self.senders: list[threading.Thread] = []
        callers = self.callers

        class Backend(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self) -> None:
                callers[self.headers["X-Api-Key"]].arrivals.append(time.monotonic())
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        self.backend = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Backend)
        threading.Thread(target=self.backend.serve_forever, daemon=True).start()

    def ask(self, gateway: http.client.HTTPConnection, path: str, key: str) -> None:
        caller, sent = self.callers[key], time.monotonic()
        try:
            gateway.request("GET", path, headers={"X-Api-Key": key})
            with gateway.getresponse() as response:
                response.read()
            status = response.status
        except (OSError, http.client.HTTPException):
            gateway.close()
            status = 0
        caller.statuses.append(status)
        caller.last = time.monotonic()
        if status not in (200, 429):
            self.failures.append((sent, status))

    def spend(self, port: int) -> None:
        """Asks once for each of the spent keys."""
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as gateway:
            for key in SPENT:
                self.ask(gateway, "/lasting", key)

    def start(self, ports: Sequence[int]) -> None:
        def connect() -> list[http.client.HTTPConnection]:
            return [http.client.HTTPConnection("127.0.0.1", port, timeout=10) for port in ports]

        def send() -> None:
            gateways = connect()
            while not self.done.wait(GAP_S):
                seat = random.randrange(CALLERS)
                brief = f"caller-{seat}-{int(time.monotonic() / LIFE_S + seat / CALLERS)}"
                path, key = ("/lasting", random.choice(SPENT)) if random.random() < 0.1 else ("/brief", brief)
                self.ask(random.choice(gateways), path, key)

        self.spend(ports[0])
        self.senders = [threading.Thread(target=send, daemon=True) for _ in range(SENDERS)]
        for sender in self.senders:
            sender.start()

    def stop(self) -> None:
        self.done.set()
        for sender in self.senders:
            sender.join()
