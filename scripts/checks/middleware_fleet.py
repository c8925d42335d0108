"""Applications that share a node and a rules service."""

import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import applications, control, servers, web

LIMIT = 300
PLANS = f"""
client = ["header:x-api-key"]

[[rules]]
name = "api"
paths = ["/api"]
limits = ["{LIMIT}/h log"]
tiers.pro = ["1000000/h log"]
"""
CUSTOMER = {"X-Api-Key": "customer"}


def check_workers_express_and_a_gateway_share_a_count_and_a_change_of_plan() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.node("--manual-clock", build="dev") as node,
        control.start(Path(folder), build="dev") as service,
    ):
        control.call(service, "PUT", "/v1/rules", PLANS)
        rules = f"http://127.0.0.1:{service.port}"
        with (
            applications.start("flask", rules, node.url(), workers=2) as gunicorn,
            applications.start("express", rules, node.url()) as express,
            applications.start("proxy", rules, node.url()) as gateway,
        ):
            ports = [gunicorn.port, express.port, gateway.port]
            control.call(service, "PUT", "/v1/clients/warm-up", '{"tier": "pro"}')
            wait_for_four_processes(ports, {"X-Api-Key": "warm-up"})

            with ThreadPoolExecutor(12) as pool:
                responses = list(pool.map(lambda port: web.request(port, "/api", CUSTOMER), ports * LIMIT))
            passed = [response for response in responses if response.status == 200]
            assert sorted(int(response.headers["x-ratelimit-remaining"]) for response in passed) == list(range(LIMIT))
            assert sum(response.status == 429 for response in responses) == 2 * LIMIT

            started = time.monotonic()
            control.call(service, "PUT", "/v1/clients/customer", '{"tier": "pro"}')
            wait_for_four_processes(ports, CUSTOMER)
            print(f"        a change of plan reached all four processes in {time.monotonic() - started:.2f} s")


def wait_for_four_processes(ports: Sequence[int], headers: web.Headers) -> None:
    """Waits until each has allowed a request as pro. Requests go together, to reach both of gunicorn's workers."""
    workers: set[str] = set()

    def have_all_allowed() -> bool:
        for response in pool.map(lambda port: web.request(port, "/api", headers), [*ports] * 3):
            if response.status == 200 and response.headers.get("x-ratelimit-limit") == "1000000":
                workers.add(response.headers["x-worker"])
        return len(workers) == 4

    with ThreadPoolExecutor(3 * len(ports)) as pool:
        servers.wait_for("every process to allow a request", have_all_allowed)
