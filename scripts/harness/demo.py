"""A small fleet with made-up customers and traffic, for pictures of the console."""

import http.client
import json
import math
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from . import control, servers

USERS = 'users = [{ name = "on-call", passwords = ["on-call-token"], role = "admin" }]'
RULES = """# Customers come with an API key, and everybody else is known by address.
client = ["header:x-api-key", "ip"]
default_tier = "free"

[[exempt]]
paths = ["/healthz"]

[[rules]]
name = "api"
limits = ["2/s token burst 20", "50000/month from billing"]
tiers.pro = ["20/s token burst 200", "2000/h"]
tiers.enterprise = ["200/s token burst 2000", "5000000/month from billing"]

[[rules]]
name = "search"
paths = ["/v1/search"]
limits = ["60/min"]
tiers.pro = ["200/min"]
tiers.enterprise = ["6000/min"]

[[rules]]
name = "login"
methods = ["POST"]
paths = ["/login"]
by = ["ip"]
limits = ["5/min log"]
ban = { after = 100, within = "10m", for = "1h" }
"""
SHADOW_RULE = """
# Not enforced yet: whom would this stop?
[[rules]]
name = "exports"
paths = ["/v1/exports/**"]
limits = ["20/min"]
shadow = true
"""
CLIENTS = """client,tier,account,billing_start
acme-production,enterprise,acme,2026-01-14
acme-staging,enterprise,acme,
globex-web,pro,globex,2026-03-02
initech-billing,pro,,2026-06-21
umbrella-mobile,enterprise,,2026-02-09
hooli-search,pro,,2026-09-30
wayne-analytics,pro,,
trial-8c41d2,free,,
trial-f09b77,free,,
北京-物流-01,pro,,
"""


def steady(rate: float) -> Callable[[float], float]:
    return lambda second: rate * (1 + 0.2 * math.sin(second / 37) + 0.08 * math.sin(second / 9))


def surge(rate: float, peak: float, width: float) -> Callable[[float], float]:
    return lambda second: rate * math.exp(-(((second % 300 - peak) / width) ** 2))


@dataclass
class Caller:
    # Requests a second, at a time since the start.
    rate: Callable[[float], float]
    key: str = ""
    address: str = "192.0.2.10"
    method: str = "GET"
    path: str = "/v1/orders"


CALLERS = [
    Caller(steady(24), "acme-production"),
    Caller(steady(13), "umbrella-mobile"),
    Caller(steady(6), "globex-web"),
    Caller(steady(4), "hooli-search", path="/v1/search"),
    Caller(steady(3), "initech-billing"),
    Caller(steady(2), "北京-物流-01"),
    Caller(steady(2.5), "trial-f09b77"),
    Caller(steady(1), "acme-staging", path="/v1/exports/all"),
    Caller(steady(0.6), "wayne-analytics", path="/v1/exports/all"),
    Caller(surge(45, 205, 28), "trial-8c41d2"),
    Caller(surge(9, 70, 16), address="203.0.113.88", method="POST", path="/login"),
    Caller(steady(0.7), address="198.51.100.23"),
]


def send_traffic(gateway: servers.Server, share: float, started: float, done: threading.Event) -> None:
    pick = random.Random(gateway.port)
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=30)) as connection:
        due = time.monotonic()
        while not done.wait(due - time.monotonic()):
            rates = [caller.rate(due - started) for caller in CALLERS]
            [caller] = pick.choices(CALLERS, rates)
            headers = {
                "X-Forwarded-Method": caller.method,
                "X-Forwarded-Uri": caller.path,
                "X-Forwarded-For": caller.address,
                "X-Api-Key": caller.key,
            }
            connection.request("GET", "/", headers={name: text.encode() for name, text in headers.items() if text})
            connection.getresponse().read()
            due += pick.expovariate(sum(rates) * share)


def fill(service: servers.Server) -> None:
    control.call(service, "PUT", "/v1/rules", RULES.replace("200/min", "150/min"))
    control.call(service, "PUT", "/v1/rules", RULES)
    control.call(service, "PUT", "/v1/rules", RULES + SHADOW_RULE)
    control.call(service, "POST", "/v1/clients", CLIENTS)
    until = (datetime.now(UTC) + timedelta(days=14)).strftime("%Y-%m-%dT00:00:00Z")
    changes: dict[str, object] = {
        "hooli-search": {"tier": "pro", "account": "hooli", "billing_start": "2026-09-30"},
        "hooli-search/overrides/search": {"limits": ["220/min"], "until": until},
        "198.51.100.0%2F24/block": {"for": "7d", "reason": "Scraping the catalogue"},
    }
    for path, body in changes.items():
        control.call(service, "PUT", f"/v1/clients/{path}", json.dumps(body))


@contextmanager
def fleet() -> Iterator[servers.Server]:
    """Gives the service, while about 60 requests a second go through its three gateways."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "users.toml").write_text(USERS)
        nodes = [stack.enter_context(servers.node("--max-memory", "1gb", build="dev")) for _ in range(3)]
        store = ["--store", ",".join(node.url() for node in nodes)]
        service = stack.enter_context(control.start(folder, *store, "--users", str(folder / "users.toml"), build="dev"))
        fill(service)
        flags = [*store, "--store-timeout", "2s"]
        names = ["edge-fra-1", "edge-fra-2", "edge-iad-1"]
        gateways = [
            stack.enter_context(control.follower(service, *flags, "--name", name, build="dev")) for name in names
        ]
        done = threading.Event()
        for gateway in gateways:
            sender = threading.Thread(target=send_traffic, args=(gateway, 1 / len(gateways), time.monotonic(), done))
            sender.start()
            stack.callback(sender.join)
        stack.callback(done.set)
        yield service
