"""Tokens from PyJWT, with their keys over HTTPS and in the environment."""

import functools
import http.client
import json
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import builds, control, programs, servers, tools

SECRET = "a secret that has more than 32 bytes"
RULES = """
client = ["jwt:org.id", "header:x-api-key", "ip"]
tier_from = "jwt:{tier_claim}"

[jwt]
{keys}
issuer = "https://login.example.com/"
audience = "api"

[[rules]]
name = "api"
limits = ["100/h"]
tiers.pro = ["200/h"]
"""
PLAIN_RULES = """
client = ["header:x-api-key"]
rules = [{ name = "api", limits = ["100/h"], tiers.pro = ["200/h"] }]
"""
DEFAULT, PRO = "100", "200"


@functools.cache
def issued() -> dict[str, Any]:
    return dict(json.loads(programs.python((tools.ROOT / "tests/interop/pyjwt_tokens.py").read_text(), SECRET)))


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve_over_https(folder: Path, cert: str, key: str) -> Iterator[int]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=str(folder))) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def start_gateway(rules: object, env: dict[str, str]) -> servers.Server:
    port, metrics_port = servers.free_port(), servers.free_port()
    flags = ["--rules", str(rules), "--listen", f"127.0.0.1:{port}", "--metrics", f"127.0.0.1:{metrics_port}"]
    gateway = servers.Server([builds.tollgate("dev"), "gateway", *flags], port, env=env)
    gateway.metrics_port = metrics_port
    return gateway


def get(port: int | None, path: str, headers: dict[str, str]) -> tuple[http.client.HTTPMessage, str]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.headers, response.read().decode()


def limit_for_token(gateway: servers.Server, token: str) -> str:
    headers, _ = get(gateway.port, "/", {"X-Forwarded-Uri": "/", "Authorization": f"Bearer {token}"})
    return headers["X-RateLimit-Limit"]


def limit_for_key(gateway: servers.Server, key: str) -> str:
    return control.check(gateway, key).headers["X-RateLimit-Limit"]


def metrics(gateway: servers.Server) -> str:
    return get(gateway.metrics_port, "/metrics", {})[1]


def check_jwt_with_keys_over_https() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cert, key = programs.certificate(str(folder))
        (folder / "jwks.json").write_text(json.dumps(issued()["jwks"]))
        rules = folder / "rules.toml"
        with serve_over_https(folder, cert, key) as port:
            url = f"https://127.0.0.1:{port}/jwks.json"
            rules.write_text(RULES.format(keys=f'jwks = "{url}?s3cret"', tier_claim="https://example.com/plan"))
            gateway = stack.enter_context(start_gateway(rules, {"SSL_CERT_FILE": cert}))
            servers.wait_for("the keys", lambda: f'jwks_keys{{jwks="{url}"}} 6' in metrics(gateway))

        for name, token in issued()["bad"].items():
            assert limit_for_token(gateway, token) == DEFAULT, name
        servers.wait_for("a failed fetch", lambda: f'jwks_failing{{jwks="{url}"}} 1' in metrics(gateway))
        for name, token in issued()["good"].items():
            assert limit_for_token(gateway, token) == limit_for_token(gateway, token) == PRO, name
        page, log = metrics(gateway), Path(gateway.log.name).read_text()
        assert 'token_checks_total{outcome="verified"} 6' in page and 'outcome="bad_signature"} 1' in page, page
        assert "the last keys stay" in log and "s3cret" not in log + page, log


def check_jwt_with_a_secret_and_the_rules_service() -> None:
    token, tollgate = issued()["HS256"], builds.tollgate("dev")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rules = folder / "rules.toml"
        rules.write_text(RULES.format(keys='secret_env = "JWT_SECRET"', tier_claim="absent"))
        programs.output(tollgate, "rules", "check", rules)
        explain = [tollgate, "rules", "explain", rules, "GET", "/", "-H", f"Authorization: Bearer {token}"]
        assert "rl:jwt.org.id=acme" in programs.output("env", f"JWT_SECRET={SECRET}", *explain)
        assert "its signature is wrong" in programs.output("env", f"JWT_SECRET={SECRET}x", *explain)

        # The service does not have the secret. Its entry is an API key's until the rules have [jwt].
        service = stack.enter_context(control.start(folder, build="dev"))
        control.call(service, "PUT", "/v1/rules", PLAIN_RULES)
        control.call(service, "PUT", "/v1/clients/jwt:acme", '{"tier": "pro"}')
        env = {**control.ENV, "JWT_SECRET": SECRET}
        gateway = stack.enter_context(start_gateway(f"http://127.0.0.1:{service.port}", env))
        assert limit_for_key(gateway, "jwt:acme") == PRO

        control.call(service, "PUT", "/v1/rules", rules.read_text())
        servers.wait_for("the claim's tier", lambda: limit_for_token(gateway, token) == PRO)
        assert limit_for_key(gateway, "jwt:acme") == limit_for_key(gateway, "acme") == DEFAULT
        for name, other in {**issued()["good"], **issued()["bad"]}.items():
            assert limit_for_token(gateway, other) == DEFAULT, name

        control.call(service, "PUT", "/v1/rules", PLAIN_RULES)
        servers.wait_for("the API key's tier", lambda: limit_for_key(gateway, "jwt:acme") == PRO)
