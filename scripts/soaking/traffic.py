"""The gateways' callers and backend, which both note what they see."""

import http.client
import http.server
import random
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from .senders import Senders

LIMIT = 20
# A caller lives for so long, and sends about three times its limit.
LIFE_S, CALLERS, SENDERS, GAP_S = 8, 32, 12, 0.04
# A serial caller waits for each answer before it asks again.
SERIAL_REQUESTS, SERIAL_SENDERS, SERIAL_GAP_S = 2 * LIMIT, 4, 0.1
# These have used their limit up before any fault, and must not get through again while a copy is in reach.
SPENT = [f"spent-{n}" for n in range(200)]
# A serial caller gets exactly LIMIT requests through if their costs are settled, and more if they are not.
ESTIMATE, TRUE_COST = 4, 5
# These compete for their places. The backend holds each of their requests for HOLD_S.
HOLDERS = [f"holder-{n}" for n in range(8)]
PLACES, LEASE_S, HOLD_S = 2, 10, 0.4
RULES = f"""
client = ["header:x-api-key"]
on_failure = "closed"

[[rules]]
name = "brief"
paths = ["/brief"]
limits = ["{LIMIT}/min log", "%d/min token"]

[[rules]]
name = "lasting"
paths = ["/lasting"]
limits = ["1/400d log"]

[[rules]]
name = "costly"
paths = ["/costly"]
limits = ["{LIMIT * TRUE_COST}/min log"]
cost = {ESTIMATE}
cost_header = "x-cost"

[[rules]]
name = "held"
paths = ["/held"]
limits = ["{PLACES}/{LEASE_S}s concurrent"]
"""


@dataclass
class Caller:
    first: float = field(default_factory=time.monotonic)
    last: float = 0
    statuses: list[int] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)


@dataclass
class Crowd:
    """A moment at which the backend had all of a key's places, or more."""

    key: str
    time: float
    in_flight: int


class Backend(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, callers: defaultdict[str, Caller]):
        super().__init__(("127.0.0.1", 0), Handler)
        self.callers = callers
        self.hold_s = HOLD_S
        self.lock = threading.Lock()
        self.in_flight: Counter[str] = Counter()
        self.crowds: list[Crowd] = []

    def hold(self, key: str) -> None:
        with self.lock:
            self.in_flight[key] += 1
            if self.in_flight[key] >= PLACES:
                self.crowds.append(Crowd(key, time.monotonic(), self.in_flight[key]))
        time.sleep(self.hold_s)
        with self.lock:
            self.in_flight[key] -= 1


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Backend

    def do_GET(self) -> None:
        key = self.headers["X-Api-Key"]
        self.server.callers[key].arrivals.append(time.monotonic())
        if self.path == "/held":
            self.server.hold(key)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Cost: %d\r\nContent-Length: 2\r\n\r\nok" % TRUE_COST)


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port, timeout=10)


class Traffic:
    def __init__(self) -> None:
        self.callers: defaultdict[str, Caller] = defaultdict(Caller)
        # When each request that got neither 200 nor 429 was sent, and its status.
        self.failures: list[tuple[float, int]] = []
        self.ports: Sequence[int] = []
        self.backend = Backend(self.callers)
        threading.Thread(target=self.backend.serve_forever, daemon=True).start()

    def start(self, senders: Senders, ports: Sequence[int]) -> None:
        self.ports = ports
        self.spend()
        senders.start(SENDERS, self.send_brief_and_lasting)
        senders.start(SERIAL_SENDERS, self.send_costly)
        senders.start(len(HOLDERS) * PLACES, self.send_held)

    def ask(self, gateway: http.client.HTTPConnection, path: str, key: str) -> int:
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
        return status

    def spend(self) -> None:
        """Asks once for each of the spent keys."""
        with closing(connect(self.ports[0])) as gateway:
            for key in SPENT:
                self.ask(gateway, "/lasting", key)

    def send_brief_and_lasting(self, done: threading.Event) -> None:
        gateways = [connect(port) for port in self.ports]
        while not done.wait(GAP_S):
            seat = random.randrange(CALLERS)
            brief = f"caller-{seat}-{int(time.monotonic() / LIFE_S + seat / CALLERS)}"
            path, key = ("/lasting", random.choice(SPENT)) if random.random() < 0.1 else ("/brief", brief)
            self.ask(random.choice(gateways), path, key)

    def send_costly(self, done: threading.Event) -> None:
        gateways = [connect(port) for port in self.ports]
        while not done.is_set():
            key = f"costly-{uuid.uuid4().hex}"
            for _ in range(SERIAL_REQUESTS):
                self.ask(random.choice(gateways), "/costly", key)
                if done.wait(SERIAL_GAP_S):
                    return

    def send_held(self, done: threading.Event) -> None:
        gateways = [connect(port) for port in self.ports]
        while not done.wait(SERIAL_GAP_S):
            self.ask(random.choice(gateways), "/held", random.choice(HOLDERS))

    def holders_short_of_places(self) -> set[str]:
        """Asks for every place at once, after the senders have stopped. Gives the keys that were refused one."""

        def is_admitted(key: str) -> bool:
            with closing(connect(self.ports[0])) as gateway:
                return self.ask(gateway, "/held", key) == 200

        # So that all the requests overlap, even on a busy machine.
        self.backend.hold_s = 2
        keys = HOLDERS * PLACES
        with ThreadPoolExecutor(len(keys)) as pool:
            return {key for key, admitted in zip(keys, pool.map(is_admitted, keys), strict=True) if not admitted}
