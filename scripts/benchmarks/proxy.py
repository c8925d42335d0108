"""The CPU that a request takes in the proxy, beside nginx, and in forward-auth and Envoy's service."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import TypeVar

from harness import builds, programs, servers, tools

from . import contenders

T = TypeVar("T")

CONNECTIONS = 64
SECONDS = 3
GRPC_CONNECTIONS = 4
GRPC_CALLS = 100_000

# Each limit is too high to be reached.
RULES = "client = ['header:x-api-key']\nrules = [{ name = 'api', limits = ['1000000/s token'] }]"
ENVOY_CONFIG = "{domain: edge, descriptors: [{key: api_key, rate_limit: {unit: second, requests_per_unit: 1000000}}]}"
NGINX_BACKEND = "server { listen 127.0.0.1:PORT; default_type text/plain; return 200 'ok\\n'; }"
NGINX_PROXY = """
limit_req_zone $http_x_api_key zone=api:10m rate=1000000r/s;
upstream backend { server 127.0.0.1:BACKEND; keepalive 128; keepalive_requests 100000000; }
server {
    listen 127.0.0.1:PORT;
    location / {
        limit_req zone=api burst=1000000 nodelay;
        proxy_pass http://backend;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
    }
}
"""

API_HEADERS = ["X-Api-Key: key-1"]
BROWSER_HEADERS = [
    *API_HEADERS,
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Accept: application/json, text/plain, */*",
    "Accept-Language: en-US,en;q=0.5",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Referer: https://shop.example/orders",
    "Cookie: session=0123456789abcdef0123456789abcdef; theme=dark",
    "Connection: keep-alive",
    "Sec-Fetch-Dest: empty",
    "Sec-Fetch-Mode: cors",
    "Sec-Fetch-Site: same-origin",
]
CHECK_HEADERS = [*API_HEADERS, "X-Forwarded-Method: GET", "X-Forwarded-Uri: /orders/7", "X-Forwarded-For: 192.0.2.1"]


def nginx(folder: Path, site: str, core: int) -> servers.Server:
    """nginx in one process, so that all of its CPU time is that process's."""
    port = servers.free_port()
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""
    http = f"access_log off; keepalive_requests 100000000; {temporary} {site.replace('PORT', str(port))}"
    config = folder / f"{port}.conf"
    config.write_text(f"daemon off; master_process off; {user} pid {folder}/{port}.pid; events {{}} http {{ {http} }}")
    return servers.Server([tools.conda("nginx"), "-e", "stderr", "-c", str(config)], port, core)


def tollgate(*args: str) -> servers.Server:
    port, metrics_port = servers.free_port(), servers.free_port()
    addresses = ["--listen", f"127.0.0.1:{port}", "--metrics", f"127.0.0.1:{metrics_port}"]
    server = servers.Server([builds.tollgate(), *args, *addresses], port, contenders.SERVER_CORE)
    server.metrics_port = metrics_port
    return server


def generate(command: Sequence[object], headers: Sequence[str], url: str) -> str:
    flags = [word for header in headers for word in ("-H", header)]
    return programs.output("taskset", "-c", contenders.LOAD_CORE, *command, *flags, url)


def send_http(server: servers.Server, headers: Sequence[str]) -> int:
    """Gives how many requests were answered."""
    wrk = [tools.debian("wrk", "wrk"), "--threads", 1, "--connections", CONNECTIONS, "--duration", SECONDS]
    report = generate(wrk, headers, f"http://127.0.0.1:{server.port}/orders/7")
    answered = re.search(r"(\d+) requests in", report)
    if not answered or "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests failed:\n{report}")
    return int(answered[1])


def send_grpc(server: servers.Server, message: Path) -> int:
    """Gives how many calls were answered."""
    streams = CONNECTIONS // GRPC_CONNECTIONS
    h2load = [tools.debian("h2load", "nghttp2-client"), "-n", GRPC_CALLS, "-c", GRPC_CONNECTIONS, "-m", streams]
    headers = ["content-type: application/grpc", "te: trailers", "grpc-timeout: 1S"]
    url = f"http://127.0.0.1:{server.port}/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
    generate([*h2load, "--data", message], headers, url)
    return GRPC_CALLS


def rate_limit_request() -> bytes:
    """A `RateLimitRequest` with one descriptor, in gRPC's frame."""

    def field(number: int, value: bytes) -> bytes:
        return bytes([number << 3 | 2, len(value)]) + value

    entry = field(1, b"api_key") + field(2, b"key-1")
    message = field(1, b"edge") + field(2, field(1, entry))
    return b"\0" + len(message).to_bytes(4) + message


def micros_per_request(server: servers.Server, send: Callable[[servers.Server, T], int], request: T) -> float:
    before = server.cpu_seconds()
    answered = send(server, request)
    return (server.cpu_seconds() - before) / answered * 1e6


def compare_proxies(folder: Path, rounds: int) -> None:
    rows = []
    with ExitStack() as stack:
        backend = stack.enter_context(nginx(folder, NGINX_BACKEND, contenders.LOAD_CORE))
        site = NGINX_PROXY.replace("BACKEND", str(backend.port))
        peer = stack.enter_context(nginx(folder, site, contenders.SERVER_CORE))
        flags = ["--rules", str(folder / "rules.toml"), "--upstream", f"http://127.0.0.1:{backend.port}"]
        proxy = stack.enter_context(tollgate("gateway", *flags))
        for headers in (API_HEADERS, BROWSER_HEADERS):
            ours, theirs = [], []
            for _ in range(rounds):
                ours.append(micros_per_request(proxy, send_http, headers))
                theirs.append(micros_per_request(peer, send_http, headers))
            ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
            multiple = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            # wrk adds Host.
            rows.append([str(len(headers) + 1), f"{median(ours):.1f}", f"{median(theirs):.1f}", multiple])
    contenders.print_table(
        "Microseconds of CPU for a proxied request", ["request headers", "Tollgate", "nginx", "multiple"], rows
    )


def measure_checks(folder: Path, rounds: int) -> None:
    (folder / "envoy").mkdir()
    (folder / "envoy/edge.yaml").write_text(ENVOY_CONFIG)
    message = folder / "message"
    message.write_bytes(rate_limit_request())
    checks, calls = [], []
    with (
        tollgate("gateway", "--rules", str(folder / "rules.toml")) as forward_auth,
        tollgate("envoy", "--config", str(folder / "envoy")) as envoy,
    ):
        for _ in range(rounds):
            checks.append(micros_per_request(forward_auth, send_http, CHECK_HEADERS))
            calls.append(micros_per_request(envoy, send_grpc, message))
        # h2load cannot tell, since a gRPC error has the status 200 too.
        allowed = envoy.metric('tollgate_gateway_decisions_total{rule="edge.api_key",outcome="allowed"}')
        if allowed != rounds * GRPC_CALLS:
            raise RuntimeError(f"only {allowed} calls were allowed")
    contenders.print_table(
        "Microseconds of CPU for a call",
        ["forward-auth", "Envoy's service"],
        [[f"{median(checks):.1f}", f"{median(calls):.1f}"]],
    )


def run(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rules.toml").write_text(RULES)
        compare_proxies(folder, rounds)
        measure_checks(folder, rounds)
