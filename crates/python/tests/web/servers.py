"""Runs the applications under uvicorn and gunicorn, and calls them."""

import os
import re
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterable
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

from support import PATIENCE, wait_for

import tollgate_limiter

RULES = Path(__file__).with_name("rules.toml")
TESTS = Path(__file__).parents[1]
PACKAGES = Path(tollgate_limiter.__file__).parents[1]

FLAGS = {
    "uvicorn": ["--port", "0", "--no-access-log"],
    "gunicorn": ["--bind", "127.0.0.1:0", "--preload", "--threads", "4", "--no-control-socket"],
}


class Server:
    """A server's process, which ends with its block."""

    def __init__(self, program: str, app: str, folder: Path, store: str, *flags: str, rules: Path = RULES) -> None:
        self.program = program
        self.folder = folder
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(TESTS), str(PACKAGES)]),
            "TEST_RULES": str(rules),
            "TEST_SERVER": program,
            "TEST_SIGNALS": str(folder),
            "TEST_STORE": store,
        }
        command = [sys.executable, "-m", program, *FLAGS[program], *flags, f"web.apps.{app}:app"]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            # With its workers.
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def port(self) -> int:
        def find_ports() -> list[str]:
            assert self.process.poll() is None, self.log()
            return re.findall(r"http://127\.0\.0\.1:(\d+) ", self.log())

        wait_for("the server to listen", find_ports)
        return int(find_ports()[0])


class Reply:
    def __init__(self, response: HTTPResponse) -> None:
        self.status = response.status
        self.headers = response.headers
        self.body = response.read()
        self.limit = int(self.headers.get("x-ratelimit-limit", -1))
        self.remaining = int(self.headers.get("x-ratelimit-remaining", -1))


class Client:
    """A caller with counters of its own. It sends paths and headers exactly as they are given."""

    def __init__(self, server: Server) -> None:
        self.id = uuid.uuid4().hex
        self.port = server.port()
        self._signals = server.folder

    def send(
        self,
        target: str,
        rule: str = "",
        body: bytes | Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
    ) -> HTTPConnection:
        """A body in pieces is sent chunked."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        all_headers = {"x-client": self.id, "x-rule": rule, **(headers or {})}
        connection.request("GET" if body is None else "POST", target, body, all_headers)
        return connection

    def call(
        self,
        target: str,
        rule: str = "",
        body: bytes | Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        connection = self.send(target, rule, body, headers)
        try:
            return Reply(connection.getresponse())
        finally:
            connection.close()

    def wait_until_paused(self) -> None:
        wait_for("the handler to pause", (self._signals / f"{self.id}.paused").exists)

    def resume(self) -> None:
        (self._signals / f"{self.id}.resume").touch()
