"""The reverse proxy, between real clients and real backends."""

import http.client
import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from harness import builds, programs, servers, tools

INTEROP = tools.ROOT / "tests/interop"
GRPC_RULES = "rules = [{ name = 'calls', paths = ['/Echo/Limited'], limits = ['2/h log'] }]"
WSGI_APP = """
import json

def app(environ, start_response):
    seen = {name: environ[name] for name in ["RAW_URI", "HTTP_VIA", "wsgi.url_scheme"]}
    seen["length"] = len(environ["wsgi.input"].read())
    start_response("200 OK", [])
    return [json.dumps(seen).encode()]
"""


@contextmanager
def proxy(rules: str, *flags: str, env: dict[str, str] | None = None) -> Iterator[servers.Server]:
    with tempfile.TemporaryDirectory() as folder:
        file, port = Path(folder, "rules.toml"), servers.free_port()
        file.write_text(rules)
        command = [builds.tollgate("dev"), "gateway", "--rules", str(file), "--listen", f"127.0.0.1:{port}"]
        with servers.Server([*command, *flags], port, env=env) as gateway:
            yield gateway


def post(port: int, target: str, body: bytes) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", target, body)
        response = connection.getresponse()
        return response.status, response.read()


def check_grpc() -> None:
    port = servers.free_port()
    with proxy(GRPC_RULES, "--upstream", f"http://127.0.0.1:{port}", "--upstream-http2") as gateway:
        programs.python((INTEROP / "grpc_through_proxy.py").read_text(), gateway.port, port)


def check_grpc_to_a_backend_with_tls() -> None:
    port = servers.free_port()
    with tempfile.TemporaryDirectory() as folder:
        cert, key = programs.certificate(folder)
        flags = ["--upstream", f"https://127.0.0.1:{port}", "--upstream-http2"]
        with proxy(GRPC_RULES, *flags, env={"SSL_CERT_FILE": cert}) as gateway:
            programs.python((INTEROP / "grpc_through_proxy.py").read_text(), gateway.port, port, cert, key)


def check_gunicorn() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wsgi.py").write_text(WSGI_APP)
        port = servers.free_port()
        flags = ["--bind", f"127.0.0.1:{port}", "--chdir", folder, "--threads", "4", "--keep-alive", "2"]
        with (
            servers.Server([tools.python_clients(), "-m", "gunicorn", *flags, "wsgi:app"], port),
            proxy("rules = []", "--upstream", f"http://127.0.0.1:{port}") as gateway,
        ):
            status, body = post(gateway.port, '/x?f=a>1&g="b"', bytes(1 << 20))
            expected = {"RAW_URI": '/x?f=a>1&g="b"', "HTTP_VIA": "1.1 tollgate", "wsgi.url_scheme": "http"}
            assert (status, json.loads(body)) == (200, expected | {"length": 1 << 20})

            def post_after(seconds: float) -> int:
                time.sleep(seconds)
                return post(gateway.port, "/", b"body")[0]

            # Many connections go idle together, and requests come as gunicorn would close them.
            with ThreadPoolExecutor(40) as callers:
                assert set(callers.map(post_after, [0] * 40)) == {200}
                assert set(callers.map(post_after, [1.98 + n / 500 for n in range(40)])) == {200}


def check_a_large_post_gets_its_429() -> None:
    rules = "rules = [{ name = 'none', limits = ['1/h log'], cost = 2 }]"
    with proxy(rules, "--upstream", f"http://127.0.0.1:{servers.free_port()}") as gateway:
        assert [post(gateway.port, "/", bytes(8 << 20))[0] for _ in range(5)] == [429] * 5
        programs.output("node", INTEROP / "large_post.mjs", gateway.port)
