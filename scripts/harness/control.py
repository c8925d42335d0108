"""A rules service, and the gateways that follow it."""

import http.client
import urllib.request
from pathlib import Path

from . import builds, servers

TOKEN = "admin-token"
ENV = {"TOLLGATE_ADMIN_TOKEN": TOKEN}


def start(folder: Path, *flags: str, build: str = "release") -> servers.Server:
    port = servers.free_port()
    own = ["--listen", f"127.0.0.1:{port}", "--db", str(folder / "rules.db")]
    return servers.Server([builds.tollgate(build), "control", *own, *flags], port, env=ENV)


def follower(service: servers.Server, *flags: str, build: str = "release") -> servers.Server:
    port = servers.free_port()
    own = ["--listen", f"127.0.0.1:{port}", "--rules", f"http://127.0.0.1:{service.port}"]
    return servers.Server([builds.tollgate(build), "gateway", *own, *flags], port, env=ENV)


def call(service: servers.Server, method: str, path: str, body: str = "") -> str:
    """The reply to a call that must succeed."""
    url, headers = f"http://127.0.0.1:{service.port}{path}", {"Authorization": f"Bearer {TOKEN}"}
    request = urllib.request.Request(url, body.encode() or None, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
        return str(response.read().decode())


def check(gateway: servers.Server, key: str, path: str = "/") -> http.client.HTTPResponse:
    """A forward-auth gateway's answer about a request with an API key."""
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=30)
    connection.request("GET", "/", headers={"X-Forwarded-Uri": path, "X-Api-Key": key, "Connection": "close"})
    with connection.getresponse() as response:
        return response
