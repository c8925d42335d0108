"""The configurations in docs/examples, under the real nginx, Caddy and Traefik."""

import http.client
import http.server
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import servers, tools

RULES = """
client = ["header:x-api-key", "ip"]
tier_header = "x-tier"
rules = [
  { name = "login", methods = ["POST"], paths = ["/login"], by = ["ip"], limits = ["2/h log"], tiers.vip = [] },
  { name = "api", paths = ["/api/**"], limits = ["3/h log"] },
  { name = "strict", paths = ["/strict"], limits = ["3/h log"], on_failure = "closed" },
]
"""


class Backend(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = b"backend " + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(403 if self.path == "/forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


@dataclass
class Setup:
    node: servers.Server
    gateway: servers.Server
    port: int

    def ask(self, method: str, path: str, **headers: str) -> tuple[int, http.client.HTTPMessage, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        body = b"form" if method == "POST" else None
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        with connection.getresponse() as response:
            return response.status, response.headers, response.read()


Start = Callable[[Path, Path, int], servers.Server]


@contextmanager
def running(example: str, start: Start, *flags: str, edit: tuple[str, str] = ("", "")) -> Iterator[Setup]:
    """A proxy on the example as it is but for its ports, with a gateway, a node and a backend."""
    with (
        tempfile.TemporaryDirectory() as name,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Backend) as backend,
        servers.node(build="dev") as node,
    ):
        folder, port = Path(name), servers.free_port()
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        (folder / "rules.toml").write_text(RULES)
        store = ["--store", f"redis://127.0.0.1:{node.port}", "--store-timeout", "5s"]
        with servers.gateway(folder / "rules.toml", *store, *flags, build="dev") as gateway:
            text = (tools.ROOT / "docs/examples" / example).read_text().replace(*edit)
            ports = {"8080": port, "8390": gateway.port, "3000": backend.server_port}
            (folder / example).write_text(re.sub(r"(?<=:)(8080|8390|3000)", lambda usual: str(ports[usual[0]]), text))
            with start(folder, folder / example, port):
                setup = Setup(node, gateway, port)
                servers.wait_for("the proxy's routes", lambda: setup.ask("GET", "/")[0] == 200)
                yield setup
        backend.shutdown()


def nginx(folder: Path, config: Path, port: int) -> servers.Server:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""
    main = f"daemon off; {user} pid {folder}/pid; events {{}} http {{ access_log off; {temporary} include {config}; }}"
    (folder / "main.conf").write_text(main)
    return servers.Server([tools.conda("nginx"), "-e", "stderr", "-c", str(folder / "main.conf")], port)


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
        status, headers, body = setup.ask("POST", "/login?next=1", X_Tier="vip", **forged)
        if n < 2:
            assert (status, body) == (200, b"backend form")
            assert not headers_when_allowed or headers["X-RateLimit-Remaining"] == str(1 - n), headers
    assert (status, headers.get_content_type()) == (429, "application/problem+json")
    assert (headers["X-RateLimit-Limit"], headers["X-RateLimit-Remaining"]) == ("2", "0")
    assert 3500 < int(headers["Retry-After"]) <= 3600 and int(headers["X-RateLimit-Reset"]) > 1e9
    assert [setup.ask("GET", "/api/a.html", X_Api_Key=key)[0] for key in "aaaab"] == [200, 200, 200, 429, 200]
    setup.node.kill()
    status, headers, _ = setup.ask("GET", "/strict")
    assert (status, headers["Retry-After"]) == (503, "1")
    assert setup.ask("GET", "/api/b", X_Api_Key="c")[0] == 200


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


def check_caddy() -> None:
    with running("Caddyfile", caddy) as setup:
        limits_apply(setup)


def check_traefik() -> None:
    with running("traefik.yml", traefik) as setup:
        limits_apply(setup, headers_when_allowed=False)
