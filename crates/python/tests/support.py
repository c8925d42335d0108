"""Real nodes for the tests, and ways to wait."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TOLLGATE = os.environ.get("TOLLGATE_BIN", str(ROOT / "target/debug/tollgate"))
# How long anything may take on a busy machine, in seconds.
PATIENCE = 30


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    return port


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.005)


def start_python(program: str, *args: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", textwrap.dedent(program), *args]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run_python(program: str, *args: str) -> str:
    """The output of a program, which must succeed and exit by itself."""
    with start_python(program, *args) as process:
        try:
            output, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return output


class Node:
    """A `tollgate serve` process, which ends with its block."""

    def __init__(self, *flags: str, port: int = 0) -> None:
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [TOLLGATE, "serve", "--port", str(port), "--threads", "1", *flags]
        self.process = subprocess.Popen(command, stdout=self._log, stderr=self._log)
        try:
            wait_for("the node to listen", self._is_listening)
        except BaseException:
            self.stop()
            raise
        address = self._output().partition("listening on ")[2].split()[0]
        self.port = int(address.rpartition(":")[2])
        self.url = f"redis://127.0.0.1:{self.port}"

    def __enter__(self) -> "Node":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def call(self, command: str) -> str:
        """Sends an inline command, and gives its reply as raw RESP."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            connection.sendall(f"{command}\r\nQUIT\r\n".encode())
            with connection.makefile("rb") as replies:
                return replies.read().decode(errors="replace").removesuffix("+OK\r\n")

    def info(self, field: str) -> str:
        return self.call("INFO").partition(f"\n{field}:")[2].split()[0]

    def _output(self) -> str:
        return Path(self._log.name).read_text()

    def _is_listening(self) -> bool:
        assert self.process.poll() is None, self._output()
        return "\n" in self._output().partition("listening on ")[2]
