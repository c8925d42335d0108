"""Faulty options and rules, forks, and the rules service."""

import os
import re
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest
from flask import Flask
from support import PATIENCE, TOLLGATE, Node, wait_for

from tollgate_limiter import RefusedError, asgi, wsgi
from tollgate_limiter.fastapi import RateLimit
from tollgate_limiter.flask import rate_limit

from .conftest import FRONT_ENDS
from .servers import RULES, Client, Server

NO_APP: Any = None


def rules_of(limit: str) -> str:
    return f'client = ["header:x-client"]\n[[rules]]\nname = "all"\nlimits = ["{limit}"]\n'


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "either `rules` or `limit`"),
        ({"rules": RULES, "limit": "1/s"}, TypeError, "either `rules` or `limit`"),
        ({"limits": "1/s"}, TypeError, "unknown option `limits`"),
        ({"limit": 100}, TypeError, "`limit` must be a str or a list of them, not int"),
        ({"limit": ["1/s", 5]}, TypeError, "each item of `limit`"),
        ({"limit": "1/fortnight"}, ValueError, "fortnight"),
        ({"limit": []}, ValueError, "at least one limit"),
        ({"limit": "1/s", "cost": -1}, ValueError, "cost cannot be negative"),
        ({"limit": "1/s", "by": "hedaer:x"}, ValueError, "hedaer"),
        ({"limit": "1/s", "trusted_proxies": "10.0.0.0/99"}, ValueError, "10.0.0.0/99"),
        ({"limit": "1/s", "store": "postgres://127.0.0.1"}, ValueError, "redis://"),
        ({"limit": "1/s", "caller": "user"}, TypeError, "`caller` must be a function"),
        ({"rules": RULES, "by": "ip"}, TypeError, "`by` goes with `limit`"),
        ({"rules": RULES, "rules_token": "t"}, TypeError, "`rules_token` needs `rules` to be the URL"),
        ({"rules": "no-such-rules.toml"}, ValueError, "no-such-rules.toml"),
    ],
)
def test_a_faulty_option_raises_at_once(options: dict[str, Any], error: type[Exception], message: str) -> None:
    for middleware in (asgi.RateLimitMiddleware, wsgi.RateLimitMiddleware):
        with pytest.raises(error, match=re.escape(message)):
            middleware(NO_APP, **options)


def test_a_faulty_limit_on_a_route_raises_where_it_is_written() -> None:
    for make in (RateLimit, rate_limit):
        with pytest.raises(ValueError, match="fortnight"):
            make("1/fortnight")


@pytest.mark.parametrize("front_end", ["fastapi", "flask", "django-wsgi"])
def test_a_faulty_rules_file_stops_the_server(front_end: str, tmp_path: Path, dead_url: str) -> None:
    rules = tmp_path / "rules.toml"
    rules.write_text(rules_of("1/fortnight"))
    program, app = FRONT_ENDS[front_end]
    with Server(program, app, tmp_path, dead_url, rules=rules) as server:
        assert server.process.wait(PATIENCE) != 0
        assert re.search(r"rules\.toml.*4.*fortnight", server.log()), server.log()


def test_preloaded_workers_share_a_count_and_reload_the_rules(tmp_path: Path, lasting_node: Node) -> None:
    rules = tmp_path / "rules.toml"
    rules.write_text(rules_of("100/h log"))
    # Each worker is replaced after three requests, so the count passes through several forks.
    flags = ["--workers", "2", "--threads", "1", "--max-requests", "3"]
    with Server("gunicorn", "flask_app", tmp_path, lasting_node.url, *flags, rules=rules) as server:
        client = Client(server)
        assert [client.call("/").remaining for _ in range(8)] == list(range(99, 91, -1))
    with Server("gunicorn", "flask_app", tmp_path, lasting_node.url, rules=rules) as server:
        client = Client(server)
        assert client.call("/").limit == 100
        rules.write_text(rules_of("5000/h log"))
        wait_for("the new rules", lambda: Client(server).call("/").limit == 5000)


@pytest.mark.parametrize("front_end", ["fastapi", "flask"])
def test_a_unix_socket_counts_as_loopback(front_end: str, tmp_path: Path, lasting_node: Node) -> None:
    rules = tmp_path / "rules.toml"
    rules.write_text(f'trusted_proxies = ["127.0.0.1"]\n[[rules]]\nname = "unix-{front_end}"\nlimits = ["1/h log"]\n')
    program, app = FRONT_ENDS[front_end]
    flags = ["--uds", "socket", "--no-proxy-headers"] if program == "uvicorn" else ["--bind", "unix:socket"]
    path = str(tmp_path / "socket")

    def is_listening() -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(path) == 0

    with (
        Server(program, app, tmp_path, lasting_node.url, *flags, rules=rules),
        httpx.Client(transport=httpx.HTTPTransport(uds=path), timeout=PATIENCE) as client,
    ):
        wait_for("the server to listen", is_listening)
        assert [client.get("http://app/").status_code for _ in range(2)] == [200, 429]
        assert client.get("http://app/", headers={"x-forwarded-for": "192.0.2.1"}).status_code == 200


@pytest.fixture
def service_url(tmp_path: Path) -> Iterator[str]:
    environment = {**os.environ, "TOLLGATE_ADMIN_TOKEN": "admin-token"}
    log = tmp_path / "service.log"
    command = [TOLLGATE, "control", "--listen", "127.0.0.1:0", "--db", str(tmp_path / "rules.db")]
    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as service:
        try:
            wait_for("the service to listen", lambda: re.search(r"127\.0\.0\.1:\d+\D", log.read_text()))
            url = "http://" + re.findall(r"127\.0\.0\.1:\d+", log.read_text())[0]
            subprocess.run([TOLLGATE, "rules", "apply", RULES, "--to", url], env=environment, check=True)
            yield url
        finally:
            service.kill()


def test_rules_come_from_the_service(service_url: str, tmp_path: Path) -> None:
    with pytest.raises(RefusedError):
        wsgi.RateLimitMiddleware(NO_APP, rules=service_url, rules_token="wrong")

    app = Flask(__name__)
    app.wsgi_app = wsgi.RateLimitMiddleware(  # type: ignore[method-assign]
        app.wsgi_app, rules=service_url, rules_token="admin-token", rules_cache=tmp_path / "copy"
    )

    def limit() -> str:
        return app.test_client().get("/", headers={"x-client": "key", "x-rule": "two"}).headers["x-ratelimit-limit"]

    assert limit() == "2"
    headers = {"authorization": "Bearer admin-token"}
    httpx.put(f"{service_url}/v1/clients/key", json={"tier": "pro"}, headers=headers, trust_env=False)
    wait_for("the new tier", lambda: limit() == "7")
    wait_for("the copy", (tmp_path / "copy").exists)
