"""Large imports, and what they do to the service's other work."""

import http.client
import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness import control, servers

from . import contenders

RULES = "client = ['header:x-api-key']\nrules = [{ name = 'api', limits = ['1/d'], tiers.pro = ['9/d'] }]\n"
SIZES = [50_000, 1_000_000, 4_990_000]
PUTS = 500
RETRIES = 12


def write_clients(path: Path, count: int) -> None:
    """A row has 52 bytes, so the largest file has 247 MiB."""
    with path.open("w") as file:
        file.write("client,tier,account\n")
        for number in range(count):
            file.write(f"key-{random.getrandbits(128):032x},pro,org-{number % 10**6:06}\n")


def send(service: servers.Server, method: str, upload: Path | None, timeout: float) -> int:
    """Imports a file, or exports with none. The reply is read, and its status returned."""
    headers = {"Authorization": f"Bearer {control.TOKEN}", "Accept": "text/csv"}
    connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=timeout)
    try:
        connection.request(method, "/v1/clients", upload.read_bytes() if upload else None, headers)
        response = connection.getresponse()
        response.read()
        return response.status
    finally:
        connection.close()


def timed(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def slowest_rule_change_during(service: servers.Server, action: Callable[[], object]) -> float:
    slowest = 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(action)
        while not running.done():
            change = timed(lambda: control.call(service, "PUT", "/v1/rules", f"{RULES}# {time.time()}"))
            slowest = max(slowest, change)
            time.sleep(0.1)
        running.result()
    return slowest


def import_whole(service: servers.Server, file: Path) -> None:
    if send(service, "POST", file, 900) != 200:
        raise RuntimeError("the import failed")


def retry_impatiently(service: servers.Server, file: Path) -> None:
    for _ in range(RETRIES):
        with suppress(OSError):
            send(service, "POST", file, 1)
    import_whole(service, file)


def cpu_seconds_of_a_put(service: servers.Server) -> float:
    before = service.cpu_seconds()
    for number in range(PUTS):
        control.call(service, "PUT", f"/v1/clients/put-{number}", '{"tier": "pro"}')
    return (service.cpu_seconds() - before) / PUTS


def slowest_page(service: servers.Server) -> float:
    cursor = json.loads(control.call(service, "GET", "/v1/clients"))["next"]
    queries = ["", f"after={cursor}", "q=key", "q=nobody", "tier=pro", "has=block"]
    return max(timed(lambda: control.call(service, "GET", f"/v1/clients?{query}")) for query in queries)  # noqa: B023


def measure(folder: Path, count: int, build: str) -> list[str]:
    folder.mkdir()
    file = folder / "clients.csv"
    write_clients(file, count)
    with control.start(folder, build=build) as service:
        control.call(service, "PUT", "/v1/rules", RULES)
        started = time.monotonic()
        rule_change = slowest_rule_change_during(service, lambda: import_whole(service, file))
        imported = time.monotonic() - started
        rule_change = max(rule_change, slowest_rule_change_during(service, lambda: retry_impatiently(service, file)))
        return [
            f"{count:,}",
            f"{file.stat().st_size / 2**20:.0f}",
            f"{imported:.1f}",
            f"{rule_change * 1e3:.0f}",
            f"{cpu_seconds_of_a_put(service) * 1e3:.2f}",
            f"{slowest_page(service) * 1e3:.0f}",
            f"{timed(lambda: send(service, 'GET', None, 900)):.1f}",
            f"{service.peak_resident_bytes() / 1e6:.0f}",
        ]


def run(folder: Path, sizes: list[int] = SIZES, build: str = "release") -> None:
    contenders.print_table(
        f"An import, and then {RETRIES} more whose callers time out",
        [
            "clients",
            "MiB",
            "import, s",
            "slowest rule change meanwhile, ms",
            "CPU of a PUT, ms",
            "slowest page or search, ms",
            "export, s",
            "peak resident MB",
        ],
        [measure(folder / f"import-{count}", count, build) for count in sizes],
    )
