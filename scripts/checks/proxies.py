"""The configurations in docs/examples, under the real nginx, Caddy and Traefik."""

import http.client
import http.server
import json
import os
import re
import tempfile
import textwrap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import control, servers, tools

RULES = """
client = ["header:x-api-key", "ip"]
tier_header = "x-tier"
rules = [
  { name = "login", methods = ["POST"], paths = ["/login"], by = ["ip"], limits = ["2/h log"], tiers.vip = [] },
  { name = "api", paths = ["/api/**"], limits = ["3/h log"] },
  { name = "strict", paths = ["/strict"], limits = ["3/h log"], on_failure = "closed" },
  { name = "host", hosts = ["app.test"], limits = ["1/h log"] },
]
"""
ANSWER_RULES = """
ietf_headers = true
trusted_proxies = ["10.0.0.0/8"]
deny = [{ paths = ["/secret"] }]
rules = [
  { name = "api", paths = ["/api"], limits = ["1/h log"] },
  { name = "long", paths = ["/long"], limits = ["0/h log"], response.body = "LONG" },
]

[response]
cors = ["https://app.test"]
content_type = "application/json"
body = '''
{
  "slow_down": "{rule}"
}
'''
""".replace("LONG", "x" * 5000)
# nginx takes its peer's address from this header, since the gateway would trust a caller on loopback.
PEER = "X-Test-Peer"


class Backend(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = b"backend " + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(403 if self.path == "/forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_OPTIONS = do_GET

    def log_message(self, *_: object) -> None:
        pass


@dataclass
class Setup:
    node: servers.Server
    gateway: servers.Server
    port: int

    def ask(
        self, method: str, path: str, body: bytes | None = None, **headers: str
    ) -> tuple[int, http.client.HTTPMessage, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, {PEER: "203.0.113.1"} | named)
        with connection.getresponse() as response:
            return response.status, response.headers, response.read()


Start = Callable[[Path, Path, int], servers.Server]


@contextmanager
def running(
    example: str,
    start: Start,
    *flags: str,
    edit: tuple[str, str] = ("", ""),
    rules: str | servers.Server = RULES,
) -> Iterator[Setup]:
    """A proxy on the example as it is but for its ports, with a gateway, a node and a backend.

    `rules` is the text of a rules file, or a rules service.
    """
    with (
        tempfile.TemporaryDirectory() as name,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Backend) as backend,
        servers.node(build="dev") as node,
    ):
        folder, port = Path(name), servers.free_port()
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        store = ["--store", f"redis://127.0.0.1:{node.port}", "--store-timeout", "5s"]
        if isinstance(rules, str):
            (folder / "rules.toml").write_text(rules)
            gateway = servers.gateway(folder / "rules.toml", *store, *flags, build="dev")
        else:
            gateway = control.follower(rules, *store, *flags, build="dev")
        with gateway:
            text = (tools.ROOT / "docs/examples" / example).read_text().replace(*edit)
            ports = {"8080": port, "8390": gateway.port, "3000": backend.server_port}
            text = re.sub(r"(?:(?<=:)|(?<=number: ))(8080|8390|3000)", lambda usual: str(ports[usual[0]]), text)
            (folder / example).write_text(text)
            with start(folder, folder / example, port):
                setup = Setup(node, gateway, port)
                servers.wait_for("the proxy's routes", lambda: setup.ask("GET", "/")[0] == 200)
                yield setup
        backend.shutdown()


def nginx(folder: Path, config: Path, port: int) -> servers.Server:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""
    settings = f"access_log off; {temporary} set_real_ip_from 127.0.0.1; real_ip_header {PEER};"
    main = f"daemon off; {user} pid {folder}/pid; events {{}} http {{ {settings} include {config}; }}"
    (folder / "main.conf").write_text(main)
    return servers.Server([tools.conda("nginx"), "-e", "stderr", "-c", str(folder / "main.conf")], port)


def ingress_nginx(folder: Path, ingress: Path, port: int) -> servers.Server:
    """nginx with the locations that the controller would make of an Ingress's annotations."""
    text = ingress.read_text()
    values = {"PORT": str(port), "AUTH_URL": find(r"auth-url: (.*)", text), "BACKEND": find(r"number: (.*)", text)}
    for name in ["auth", "configuration", "server"]:
        snippet = find(name + r"-snippet: \|\n((?: {6}.*\n)*)", text)
        values[f"{name.upper()}_SNIPPET"] = textwrap.dedent(snippet)
    template = (tools.ROOT / "tests/interop/ingress_nginx.conf").read_text()
    config = folder / "ingress.conf"
    config.write_text(re.sub(r"%(\w+)%", lambda name: values[name[1]], template))
    return nginx(folder, config, port)


def find(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    assert found, pattern
    return found[1]


def caddy(folder: Path, config: Path, port: int) -> servers.Server:
    config.write_text("{\n\tadmin off\n}\n" + config.read_text())
    homes = {"XDG_DATA_HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
    return servers.Server([tools.conda("caddy"), "run", "--config", str(config)], port, env=homes)


def traefik(_: Path, config: Path, port: int) -> servers.Server:
    flags = [f"--entrypoints.web.address=127.0.0.1:{port}", f"--providers.file.filename={config}"]
    offline = ["--global.checknewversion=false", "--global.sendanonymoususage=false"]
    return servers.Server([tools.conda("traefik"), *flags, *offline], port)


def limits_apply(setup: Setup, headers_when_allowed: bool = True) -> None:
    assert "X-RateLimit-Limit" not in setup.ask("GET", "/free")[1]
    assert setup.ask("GET", "/forbidden")[0] == 403
    for n in range(3):
        forged = {"X_Forwarded_For": f"198.51.100.{n}", "X_Forwarded_Uri": "/", "X_Forwarded_Method": "GET"}
        forged |= {"X_Original_URL": "http://other.test/", "X_Original_Method": "GET"}
        status, headers, body = setup.ask("POST", "/login?next=1", b"form", X_Tier="vip", **forged)
        if n < 2:
            assert (status, body) == (200, b"backend form")
            assert not headers_when_allowed or headers["X-RateLimit-Remaining"] == str(1 - n), headers
    assert (status, headers.get_content_type()) == (429, "application/problem+json")
    assert (headers["X-RateLimit-Limit"], headers["X-RateLimit-Remaining"]) == ("2", "0")
    assert 3500 < int(headers["Retry-After"]) <= 3600 and int(headers["X-RateLimit-Reset"]) > 1e9
    assert [setup.ask("GET", "/api/a.html", X_Api_Key=key)[0] for key in "aaaab"] == [200, 200, 200, 429, 200]
    for remaining, query in [("2", "a>1"), ("1", '"a"')]:
        status, headers, _ = setup.ask("GET", f"/api/x?f={query}", X_Api_Key="raw")
        assert status == 200 and (not headers_when_allowed or headers["X-RateLimit-Remaining"] == remaining)
    assert [setup.ask("GET", "/", Host="app.test", X_Forwarded_Host="other.test")[0] for _ in range(2)] == [200, 429]
    assert setup.ask("GET", "http://app.test/", Host="other.test")[0] == 429
    setup.node.kill()
    status, headers, _ = setup.ask("GET", "/strict")
    assert (status, headers["Retry-After"]) == (503, "1")
    assert setup.ask("GET", "/api/b", X_Api_Key="c")[0] == 200


def answers_come_through(setup: Setup, headers_when_allowed: bool = True) -> None:
    origin = "https://app.test"
    status, headers, _ = setup.ask("GET", "/api", Origin=origin)
    assert status == 200 and "Access-Control-Allow-Origin" not in headers
    if headers_when_allowed:
        assert headers["RateLimit-Policy"] == '"api";q=1;w=3600' and headers["RateLimit"].startswith('"api";r=0;')
        assert "X-RateLimit-Remaining" in headers["Access-Control-Expose-Headers"]
    status, headers, body = setup.ask("GET", "/api", Origin=origin)
    assert (status, json.loads(body)) == (429, {"slow_down": "api"})
    assert headers.get_all("Content-Type") == ["application/json"], headers
    assert headers["Access-Control-Allow-Origin"] == origin and headers["RateLimit"].startswith('"api";r=0;')
    assert "Retry-After" in headers["Access-Control-Expose-Headers"] and "X-Tollgate-Body" not in headers
    assert setup.ask("OPTIONS", "/api", Origin=origin, Access_Control_Request_Method="GET")[0] == 200
    assert setup.ask("GET", "/long")[0] == 429
    status, headers, body = setup.ask("GET", "/secret")
    assert (status, json.loads(body)["status"]) == (403, 403) and "Retry-After" not in headers


def check_nginx() -> None:
    with running("nginx.conf", nginx, "--deny-status", "403") as setup:
        limits_apply(setup)


def check_nginx_keeps_its_policy_when_the_gateway_is_down() -> None:
    down = "location @tollgate_down {\n        return "
    for answer, expected in [(204, 200), (503, 503)]:
        with running("nginx.conf", nginx, "--deny-status", "403", edit=(f"{down}204", f"{down}{answer}")) as setup:
            setup.gateway.kill()
            assert setup.ask("POST", "/login")[0] == expected


def check_nginx_counts_an_internal_redirect_once() -> None:
    redirect = "location /api/ { try_files /none /inner; }\n    location / {"
    with running("nginx.conf", nginx, "--deny-status", "403", edit=("location / {", redirect)) as setup:
        assert [setup.ask("GET", "/api/a")[1]["X-RateLimit-Remaining"] for _ in range(2)] == ["2", "1"]


def check_nginx_passes_answers_on() -> None:
    with running("nginx.conf", nginx, "--deny-status", "403", rules=ANSWER_RULES) as setup:
        answers_come_through(setup)


def check_nginx_passes_blocks_on() -> None:
    with tempfile.TemporaryDirectory() as name, control.start(Path(name), build="dev") as service:
        control.call(service, "PUT", "/v1/rules", RULES)
        control.call(service, "PUT", "/v1/clients/for-an-hour/block", '{"for": "1h"}')
        control.call(service, "PUT", "/v1/clients/for-good/block", "{}")
        with running("nginx.conf", nginx, "--deny-status", "403", rules=service) as setup:
            status, headers, _ = setup.ask("GET", "/", X_Api_Key="for-an-hour")
            assert status == 429 and 3000 < int(headers["Retry-After"]) <= 3600, (status, headers)
            status, headers, _ = setup.ask("GET", "/", X_Api_Key="for-good")
            assert status == 403 and "Retry-After" not in headers, (status, headers)


def check_nginx_lets_a_location_allow_large_bodies() -> None:
    larger = ("location / {", "location / { client_max_body_size 50m;")
    with running("nginx.conf", nginx, "--deny-status", "403", edit=larger) as setup:
        upload = b"x" * 2_000_000
        status, _, body = setup.ask("POST", "/login", upload)
        assert status == 200 and body == b"backend " + upload


def check_nginx_behind_a_load_balancer_counts_each_caller() -> None:
    with running("nginx.conf", nginx, "--deny-status", "403", rules=ANSWER_RULES) as setup:
        chains = ["192.0.2.1", "192.0.2.2", "198.51.100.1, 192.0.2.1"]
        statuses = [setup.ask("GET", "/api", X_Test_Peer="10.0.0.1", X_Forwarded_For=hops)[0] for hops in chains]
        assert statuses == [200, 200, 429]


def check_ingress_nginx() -> None:
    flags = ["--check-headers", "ingress-nginx", "--deny-status", "403"]
    service = ("tollgate-gateway.default.svc.cluster.local", "127.0.0.1")
    with running("ingress-nginx.yaml", ingress_nginx, *flags, edit=service) as setup:
        limits_apply(setup)
    with running("ingress-nginx.yaml", ingress_nginx, *flags, edit=service, rules=ANSWER_RULES) as setup:
        answers_come_through(setup)


def check_caddy() -> None:
    with running("Caddyfile", caddy) as setup:
        limits_apply(setup)
    with running("Caddyfile", caddy, rules=ANSWER_RULES) as setup:
        answers_come_through(setup)


def check_traefik() -> None:
    with running("traefik.yml", traefik) as setup:
        limits_apply(setup, headers_when_allowed=False)
    with running("traefik.yml", traefik, rules=ANSWER_RULES) as setup:
        answers_come_through(setup, headers_when_allowed=False)
