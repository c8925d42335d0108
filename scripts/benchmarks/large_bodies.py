"""The proxy's memory while a gigabyte passes through it, each way."""

import http.client
import http.server
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness import servers

from . import contenders

MIB = 1 << 20
PIECES = 1024
RULES = "rules = [{ name = 'api', limits = ['5 concurrent'], cost_from = ['json:/usage/tokens'] }]"
EVENT = b'data: {"text": "' + b"x" * 979 + b'", "usage": {"tokens": 1}}\n\n'


def pieces() -> Iterator[bytes]:
    piece = EVENT * (MIB // len(EVENT) + 1)
    for _ in range(PIECES):
        yield piece


class Backend(http.server.BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        for piece in pieces():
            assert self.rfile.read(len(piece)) == piece
        self.send_response(204)
        self.end_headers()

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.writelines(pieces())

    def log_message(self, *_: object) -> None:
        pass


def upload(connection: http.client.HTTPConnection) -> None:
    connection.request("PUT", "/", pieces(), {"Content-Length": str(sum(map(len, pieces())))})
    response = connection.getresponse()
    assert (response.status, response.read()) == (204, b"")


def stream(connection: http.client.HTTPConnection) -> None:
    connection.request("GET", "/")
    response = connection.getresponse()
    for piece in pieces():
        assert response.read(len(piece)) == piece


def run(build: str = "release") -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Backend) as backend:
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        rules = Path(folder, "rules.toml")
        rules.write_text(RULES)
        for name, transfer in {"upload": upload, "event stream": stream}.items():
            with (
                servers.gateway(rules, "--upstream", f"http://127.0.0.1:{backend.server_port}", build=build) as gateway,
                closing(http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=60)) as connection,
            ):
                before = gateway.peak_resident_bytes()
                started = time.monotonic()
                transfer(connection)
                figures = [time.monotonic() - started, before / MIB, gateway.peak_resident_bytes() / MIB]
                rows.append([name, *(f"{figure:.1f}" for figure in figures)])
        backend.shutdown()
    contenders.print_table("1 GiB through the proxy", ["", "seconds", "peak MiB before", "peak MiB after"], rows)
