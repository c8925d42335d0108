"""Servers on loopback that end with the block that started them."""

import http.client
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Self

from . import builds, resp, tools

_handed_out: set[int] = set()


def free_port() -> int:
    """A port that nothing listens on, and that this process has not been given before."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def wait_for(what: str, condition: Callable[[], object], seconds: float = 30) -> None:
    """Waits until a condition holds. A refused connection counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except OSError:
            pass
        time.sleep(0.01)
    raise TimeoutError(f"waited {seconds} s for {what}")


class Server:
    """A process that listens on a port. Its output is shown if the block fails."""

    def __init__(
        self,
        command: Sequence[str],
        port: int,
        core: int | None = None,
        env: dict[str, str] | None = None,
        host: str = "127.0.0.1",
    ):
        self.host, self.port = host, port
        self.metrics_port: int | None = None
        # If there is one, `call` and `pipeline` log in with its first line.
        self.password_file: Path | None = None
        self.log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        pinned = [] if core is None else ["taskset", "-c", str(core)]
        self.process = subprocess.Popen(
            [*pinned, *command], stdout=self.log, stderr=self.log, env=os.environ | (env or {})
        )
        try:
            wait_for(f"{command[0]} to listen", self._listens)
        except BaseException as error:
            self.__exit__(type(error))
            raise

    def _listens(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"exited with {self.process.returncode}")
        socket.create_connection((self.host, self.port)).close()
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        if failure:
            print(f"output of {self.process.args!r}:\n{self.output()[-3000:]}")
        self.log.close()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def info(self, field: str) -> str:
        return str(dict(line.split(":", 1) for line in self.call("INFO").splitlines() if ":" in line)[field])

    def metric(self, series: str) -> float:
        _, page = self._get("/metrics")
        values = dict(line.rsplit(" ", 1) for line in page.splitlines() if " " in line)
        return float(values[series])

    def is_ready(self) -> bool:
        status, _ = self._get("/readyz")
        return status == 200

    def _get(self, path: str) -> tuple[int, str]:
        assert self.metrics_port, "this server has no --metrics"
        with closing(http.client.HTTPConnection(self.host, self.metrics_port, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def url(self) -> str:
        return f"redis://{self.host}:{self.port}"

    def output(self) -> str:
        return Path(self.log.name).read_text(errors="replace")

    def call(self, *args: object) -> resp.Reply:
        with resp.Connection(self.port, self.host) as connection:
            self._log_in(connection)
            return connection.call(*args)

    def pipeline(self, commands: Sequence[resp.Command]) -> list[resp.Reply]:
        with resp.Connection(self.port, self.host) as connection:
            self._log_in(connection)
            return connection.pipeline(commands)

    def _log_in(self, connection: resp.Connection) -> None:
        if self.password_file:
            connection.call("AUTH", self.password_file.read_text().splitlines()[0])

    def cpu_seconds(self) -> float:
        """User and system time so far, by the process's CPU clock. The ticks in /proc are 10 ms long."""
        # Python lacks clock_getcpuclockid, and this is what that gives on Linux.
        clock = ~self.process.pid << 3 | 2
        return time.clock_gettime(clock)

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def node(*flags: str, port: int | None = None, core: int | None = None, build: str = "release") -> Server:
    port = port or free_port()
    return Server([builds.tollgate(build), "serve", "--port", str(port), *flags], port, core)


def gateway(rules: Path, *flags: str, core: int | None = None, build: str = "release") -> Server:
    port = free_port()
    listen = ["--rules", str(rules), "--listen", f"127.0.0.1:{port}"]
    return Server([builds.tollgate(build), "gateway", *listen, *flags], port, core)


def redis(core: int | None = None) -> Server:
    port = free_port()
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "no"]
    return Server([tools.conda("redis-server"), *flags], port, core)
