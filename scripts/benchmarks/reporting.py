"""What reports cost a gateway, and the console's requests over a full history."""

import http.client
import json
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

from harness import builds, control, servers

from . import contenders

GATEWAYS = 50
HOUR = 3600
DAY = 24 * HOUR
# How far back the history has steps of each length, in seconds.
STEPS = [(30 * DAY, HOUR), (48 * HOUR, 600), (6 * HOUR, 60), (20 * 60, 4)]
# Each gateway's share of a step. Together they overfill every list of clients.
PASSED, KNOWN_DENIED, UNKNOWN_DENIED, SHADOW_DENIED, LOW = 11, 22, 11, 6, 6
RULE_NAMES = ["api", *(f"r{number}" for number in range(19))]
RULES = "client = ['header:x-api-key']\n" + "".join(
    f"[[rules]]\nname = '{name}'\npaths = ['{'/**' if name == 'api' else f'/{name}/**'}']\n"
    "limits = ['1000/s token']\ntiers.pro = ['9000/s token']\n"
    for name in RULE_NAMES
)
# What the load generator sends in one run.
REQUESTS = 25_000


def client_id(number: int) -> str:
    return f"key-{(number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % (1 << 128):032x}"


def gateway_cpu(folder: Path, rounds: int, build: str = "release") -> None:
    """Nearly every request is from a new client, which costs the reports most."""
    with ExitStack() as stack:
        service = stack.enter_context(control.start(folder, build=build))
        control.call(service, "PUT", "/v1/rules", RULES)
        port = servers.free_port()
        stack.enter_context(
            servers.Server([builds.load_generator(), "backend", f"127.0.0.1:{port}"], port, contenders.LOAD_CORE)
        )
        node = stack.enter_context(contenders.node())
        flags = ["--rules", f"http://127.0.0.1:{service.port}", "--upstream", f"http://127.0.0.1:{port}"]
        flags += ["--store", node.url(), "--metrics", "127.0.0.1:0"]
        results: dict[str, list[float]] = {"without": [], "with": []}
        # Processes differ by a percent or two, so each run has a new one.
        for _ in range(rounds * 3):
            for name, extra in [("without", ["--no-traffic-reports"]), ("with", [])]:
                port = servers.free_port()
                command = [builds.tollgate(build), "gateway", "--listen", f"127.0.0.1:{port}", *flags, *extra]
                with servers.Server(command, port, contenders.SERVER_CORE, env=control.ENV) as gateway:
                    before = gateway.cpu_seconds()
                    contenders.generate("http", f"127.0.0.1:{port}")
                    results[name].append((gateway.cpu_seconds() - before) / REQUESTS * 1e6)
    added = median(results["with"]) / median(results["without"]) - 1
    rows = [[name, f"{median(runs):.1f}", f"{min(runs):.1f} to {max(runs):.1f}"] for name, runs in results.items()]
    contenders.print_table(
        f"Microseconds of a proxy's CPU for a request, at 5,000 a second: reports add {added:.1%}",
        ["traffic reports", "median", "range"],
        rows,
    )


def ages(days: int) -> Iterator[int]:
    """A time in each step that the history keeps, the oldest first."""
    age = days * DAY - 1
    while age > 0:
        yield age
        age -= min(step for reach, step in STEPS if age <= reach)


def traffic(clients: int) -> dict[str, Any]:
    """One gateway's share of a step. The first client is in every one, and the others seldom return."""

    def row(client: str, outcome: str, **more: object) -> dict[str, Any]:
        return {"client": client, "outcome": outcome, "count": random.randrange(1, 500), **more}

    def anybody() -> str:
        return client_id(random.randrange(clients))

    def denial(client: str, outcome: str, is_known: bool) -> dict[str, Any]:
        return row(client, outcome, rule=random.choice(RULE_NAMES), policy="1000/1s token", is_known=is_known)

    counts = [row("", outcome, count=30_000) for outcome in ["allowed", "denied", "shadow_denied"]]
    counts += [row("", outcome, rule=rule) for rule in RULE_NAMES for outcome in ["allowed", "denied"]]
    for client in [client_id(0), *(anybody() for _ in range(PASSED))]:
        counts += [row(client, "allowed"), row(client, "allowed", rule="api")]
    counts += [denial(client, "denied", True) for client in [client_id(0), *(anybody() for _ in range(KNOWN_DENIED))]]
    counts += [denial(client_id(random.getrandbits(64)), "denied", False) for _ in range(UNKNOWN_DENIED)]
    counts += [denial(anybody(), "shadow_denied", True) for _ in range(SHADOW_DENIED)]
    low = [{"client": anybody(), "rule": "api", "limit": 1000, "remaining": random.randrange(100)} for _ in range(LOW)]
    return {"counts": counts, "nearly_exhausted": low}


def fill_history(service: servers.Server, clients: int, days: int, first_sequence: int) -> int:
    """Sends each gateway's report for each step, and gives the next sequence number."""
    headers = {"Authorization": f"Bearer {control.TOKEN}"}
    sequence = first_sequence
    with closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=60)) as connection:
        for age in ages(days):
            for number in range(GATEWAYS):
                gateway = {"name": f"edge-{number}", "instance": number, "release": "bench"}
                report = {"gateway": gateway, "sequence": sequence, "age_ms": age * 1000, "traffic": traffic(clients)}
                status = 503
                while status == 503:
                    connection.request("POST", "/v1/reports", json.dumps(report), headers)
                    response = connection.getresponse()
                    status, detail = response.status, response.read()
                assert status == 204, detail
            sequence += 1
    return sequence


def console_requests() -> list[str]:
    client = client_id(0)
    now = time.time()
    start, end = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - days * DAY)) for days in (28.5, 1.5))
    paths = [f"/v1/traffic?last={length}" for length in ["1m", "15m", "1h", "6h", "24h", "7d", "30d"]]
    paths += [f"/v1/traffic?{query}" for query in ["last=30d&rule=api", f"last=30d&client={client}"]]
    paths += [f"/v1/traffic?from={start}&to={end}"]
    paths += [f"/v1/denials?{query}" for query in ["last=48h", "last=30d", "last=30d&rule=none"]]
    paths += [f"/v1/denials?last={length}&client={client}" for length in ["48h", "30d"]]
    paths += [f"/v1/clients{query}" for query in ["", "?q=none", f"?q={client[-12:]}", "?tier=pro", "?has=block"]]
    paths += [f"/v1/clients/{client}/{page}" for page in ["details", "usage"]]
    return [*paths, "/v1/gateways", "/v1/audit", f"/v1/audit?client={client}", "/v1/rules/versions", "/v1/store"]


def milliseconds(service: servers.Server, path: str) -> float:
    started = time.monotonic()
    control.call(service, "GET", path)
    return (time.monotonic() - started) * 1000


def console(folder: Path, rounds: int, clients: int, days: int = 30, build: str = "release") -> None:
    with servers.node(build=build) as node, control.start(folder, "--store", node.url(), build=build) as service:
        control.call(service, "PUT", "/v1/rules", RULES)
        csv = "".join(f"{client_id(number)},pro,\n" for number in range(clients))
        control.call(service, "POST", "/v1/clients", "client,tier,account\n" + csv)
        sizes = []
        sequence = 1
        # The second time doubles the traffic and the clients seen, into lists that are already full.
        for _ in range(2):
            sequence = fill_history(service, clients, days, sequence)
            sizes.append(sum(file.stat().st_size for file in folder.glob("rules.db.history*")) / 1e6)
        rows = []
        for path in console_requests():
            times = [milliseconds(service, path) for _ in range(rounds * 3)]
            rows.append([path.replace(client_id(0), "ID"), f"{median(times):.0f}", f"{max(times):.0f}"])
    contenders.print_table(
        f"Milliseconds for the console's requests, with {clients:,} clients and {days} days from {GATEWAYS} gateways. "
        f"The history has {sizes[0]:.0f} MB, and {sizes[1]:.0f} MB after as much traffic again",
        ["request", "median", "worst"],
        rows,
    )
