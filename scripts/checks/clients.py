"""Redis's own tools and client libraries, against one node."""

import os
import pty
import select
import subprocess
import tempfile
import termios

from harness import programs, servers, tools
from harness.programs import redis_cli

INTEROP = tools.ROOT / "tests/interop"


def node(*flags: str) -> servers.Server:
    return servers.node("--manual-clock", *flags, build="dev")


def check_redis_cli() -> None:
    with node() as server:
        port = server.port
        assert redis_cli(port, "RL.HIT", "a b", "token", 100, "1m").split() == ["1", "100", "99", "0", "600", "1"]
        assert '"used" => (integer) 1' in redis_cli(port, "-3", "--no-raw", "RL.INSPECT", "a b")
        assert "errors: 0, replies: 5000" in redis_cli(port, "--pipe", stdin="RL.HIT piped log 9 1s\n" * 5000)
        assert sorted(redis_cli(port, "--scan").splitlines()) == ["a b", "piped"]
        assert "if every limit has room" in redis_cli(port, "help", "rl.hit")


def check_redis_cli_hints_as_a_command_is_typed() -> None:
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 250))
    environment = os.environ | {"TERM": "xterm", "REDISCLI_HISTFILE": os.devnull}
    with node() as server:
        command = [tools.conda("redis-cli"), "-p", str(server.port)]
        cli = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment)
        screen = bytearray()

        def shows(text: bytes) -> bool:
            if select.select([keyboard], [], [], 0)[0]:
                screen.extend(os.read(keyboard, 65536))
            return text in screen

        try:
            servers.wait_for("the prompt", lambda: shows(b"> "))
            os.write(keyboard, b"RL.HIT k ")
            servers.wait_for("the hint", lambda: shows(b"algo limit window [BURST n] [AS name]"))
        finally:
            cli.kill()
            cli.wait()


def check_redis_cli_over_tls() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cert, key = programs.certificate(folder)
        with node("--tls-cert", cert, "--tls-key", key, "--password", "pw") as server:
            assert redis_cli(server.port, "--tls", "--cacert", cert, "-a", "pw", "PING") == "PONG\n"


def check_redis_benchmark() -> None:
    with node() as server:
        benchmark = [tools.conda("redis-benchmark"), "-q", "-p", server.port, "-n", 20_000, "-P", 16]
        report = programs.output(*benchmark, "-t", "ping") + programs.output(
            *benchmark, "RL.HIT", "k", "fixed", 99999, 1
        )
        assert report.count("requests per second") == 3 and "WARN" not in report, report
        assert server.call("RL.PEEK", "k", "fixed", 99999, 1)[2] <= 79_999


def check_redis_py() -> None:
    with node("--password", "pw") as server:
        programs.python((INTEROP / "redis_py.py").read_text(), server.port, "pw")


def check_node_redis_and_ioredis() -> None:
    with node("--password", "pw") as server:
        programs.javascript((INTEROP / "node_clients.mjs").read_text(), server.port, "pw")
