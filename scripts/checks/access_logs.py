"""Replay, on the logs that the real nginx, Caddy and Traefik write."""

import http.client
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import proxies
from harness import builds, servers, tools

RULES = """
trusted_proxies = ["127.0.0.1"]

[[rules]]
name = "orders"
methods = ["POST"]
paths = ["/orders/{id}"]
by = ["ip", "param:id", "query:shop"]
limits = ["2/h log"]

[[rules]]
name = "keys"
hosts = ["api.test"]
by = ["header:x-api-key"]
limits = ["1/h log"]
shadow = true
"""
REQUESTS = 3

NGINX_JSON = """escape=json '{"msec":"$msec","remote_addr":"$remote_addr","host":"$host","request":"$request",'
    '"status":$status,"http_user_agent":"$http_user_agent","http_x_forwarded_for":"$http_x_forwarded_for",'
    '"http_x_api_key":"$http_x_api_key"}'"""
NGINX_OWN = """log_format own '$time_local $http_x_forwarded_for $request_method '  # The peer is a balancer.
    "$scheme://$host$uri$is_args$args \\"$http_user_agent\\"\\t$status key=$http_x_api_key";"""


@contextmanager
def scratch() -> Iterator[tuple[Path, int]]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name), servers.free_port()


def send_requests(port: int) -> None:
    headers = {"Host": "api.test", "X-Api-Key": "k1", "X-Forwarded-For": "203.0.113.7, 127.0.0.1"}
    for _ in range(REQUESTS):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("POST", "/orders/%39?x=1&shop=a", b"", {**headers, "User-Agent": 'a "b" \xe9'})
        connection.getresponse().read()
        connection.close()


def assert_replayed(log: Path, name: str, *flags: str, has_headers: bool = True) -> None:
    servers.wait_for("the log's lines", lambda: log.exists() and log.read_bytes().count(b"shop=a") == REQUESTS)
    rules = log.with_name("rules.toml")
    rules.write_text(RULES)
    command = [builds.tollgate("dev"), "rules", "replay", str(rules), str(log), "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == f"format: {name}\n", done.stderr
    orders, keys = json.loads(done.stdout)["rules"]
    assert orders["most_denied"] == [{"client": "ip=203.0.113.7,param.id=9,query.shop=a", "denied": 1}], orders
    if has_headers:
        assert keys["most_denied"][0]["client"] == "header.x-api-key=k1", keys
    assert len(keys["warnings"]) == (0 if has_headers else 2), keys


def check_nginx_logs_are_replayed() -> None:
    with scratch() as (folder, port):
        logs = f"access_log {folder}/json.log json; access_log {folder}/own.log own;"
        server = f"server {{ listen 127.0.0.1:{port}; {logs} return 200; }}"
        (folder / "site.conf").write_text(f"log_format json {NGINX_JSON};\n{NGINX_OWN}\n{server}")
        with proxies.nginx(folder, folder / "site.conf", port):
            send_requests(port)
            assert_replayed(folder / "json.log", "nginx JSON")
            assert_replayed(folder / "own.log", "nginx log_format", "--format", NGINX_OWN)


def check_caddys_log_is_replayed() -> None:
    with scratch() as (folder, port):
        site = f"http://:{port} {{\nbind 127.0.0.1\nlog {{\noutput file {folder}/log\n}}\nrespond ok\n}}\n"
        (folder / "Caddyfile").write_text(site)
        with proxies.caddy(folder, folder / "Caddyfile", port):
            send_requests(port)
            assert_replayed(folder / "log", "Caddy JSON")


def wait_until_logging(log: Path, port: int) -> None:
    """Traefik answers, and logs nothing, until it has loaded its configuration."""

    def is_logging() -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", "/")
        connection.getresponse().read()
        connection.close()
        return log.exists() and log.stat().st_size > 0

    servers.wait_for("a line in the log", is_logging)


def check_traefiks_logs_are_replayed() -> None:
    for log_format, name in [("json", "Traefik JSON"), ("common", "common or combined")]:
        with scratch() as (folder, port):
            command = [
                tools.conda("traefik"),
                "--global.checknewversion=false",
                "--global.sendanonymoususage=false",
                f"--entrypoints.web.address=127.0.0.1:{port}",
                "--entrypoints.web.forwardedheaders.trustedips=127.0.0.1",
                f"--accesslog.filepath={folder}/log",
                f"--accesslog.format={log_format}",
                "--accesslog.fields.headers.defaultmode=keep",
            ]
            with servers.Server(command, port):
                wait_until_logging(folder / "log", port)
                send_requests(port)
                assert_replayed(folder / "log", name, has_headers=log_format == "json")
