"""The rules service with a million clients, and the replay of a long log."""

import gzip
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness import builds, control, servers, tools

from . import contenders, imports, reporting

CLIENTS = 1_000_000
RULES = "client = ['header:x-api-key']\n[[rules]]\nname = 'api'\nlimits = ['{}/d']\ntiers.pro = ['9000/d']\n"


def seconds(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def service(folder: Path, rounds: int) -> None:
    with ExitStack() as stack:
        server = stack.enter_context(control.start(folder))
        control.call(server, "PUT", "/v1/rules", RULES.format(1))
        fleet: list[servers.Server] = []

        def start() -> None:
            fleet.append(stack.enter_context(control.follower(server, "--rules-cache", str(folder / f"{len(fleet)}"))))

        def change(method: str, path: str, body: str, key: str, limit: int) -> float:
            def has(gateway: servers.Server) -> Callable[[], bool]:
                return lambda: control.check(gateway, key).getheader("X-RateLimit-Limit") == str(limit)

            took = seconds(lambda: control.call(server, method, path, body))
            return took + sum(seconds(lambda: servers.wait_for("the change", has(it))) for it in fleet)  # noqa: B023

        csv = "".join(f"key-{random.getrandbits(128):032x},pro,\n" for _ in range(CLIENTS))
        control.call(server, "POST", "/v1/clients", "client,tier,account\n" + csv)
        started = max(seconds(start) for _ in range(10))
        plans = max(change("PUT", f"/v1/clients/c{n}", '{"tier":"pro"}', f"c{n}", 9000) for n in range(rounds))
        raised = '{"limits":["7000/d"]}'
        overrides = max(change("PUT", f"/v1/clients/c{n}/overrides/api", raised, f"c{n}", 7000) for n in range(rounds))
        # A block with an end reports a limit of 0.
        blocks = max(change("PUT", f"/v1/clients/c{n}/block", '{"for":"1h"}', f"c{n}", 0) for n in range(rounds))
        rules = max(change("PUT", "/v1/rules", RULES.format(n + 2), "other", n + 2) for n in range(rounds))
        resident = fleet[0].resident_bytes()
        server.kill()
        from_copy = seconds(lambda: stack.enter_context(control.follower(server, "--rules-cache", str(folder / "0"))))
    contenders.print_table(
        "The rules service with a million clients: the worst of each figure",
        ["", "seconds"],
        [
            [f"a gateway starts, and then holds {resident / 1e6:.0f} MB", f"{started:.2g}"],
            ["a gateway starts from its copy", f"{from_copy:.2g}"],
            ["a client's new tier reaches ten gateways", f"{plans:.2g}"],
            ["an override reaches ten gateways", f"{overrides:.2g}"],
            ["a block reaches ten gateways", f"{blocks:.2g}"],
            ["new rules reach ten gateways", f"{rules:.2g}"],
        ],
    )


def write_log(path: Path, lines: int) -> None:
    """A burst every 10 s, half from 20 heavy clients and half from addresses that seldom return."""
    requests = ["GET /items/42?page=2"] * 18 + ["POST /login", "GET /export/all"]
    with path.open("w") as log:
        for second in range(lines // 500):
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(1_800_000_000 + second * 10))
            for n in range(500):
                client = random.randrange(20 if n % 2 else 1 << 24)
                address, request = f"10.{client >> 16}.{client >> 8 & 255}.{client & 255}", random.choice(requests)
                log.write(f'{address} - - [{stamp}] "{request} HTTP/1.1" 200 512 "-" "Mozilla/5.0 (X11; Linux)"\n')


def replay(log: Path, lines: int) -> list[str]:
    command = [builds.tollgate(), "rules", "replay", str(tools.ROOT / "docs/examples/rules.toml"), str(log)]
    started, peak_kb = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # Not rusage, whose peak would be this script's from before the exec.
        while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            peak_kb = (
                int((Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2] or "0").split()[0])
                or peak_kb
            )
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError("the replay failed")
    return [f"{lines:,}, {log.suffix[1:]}", f"{lines / (time.monotonic() - started):,.0f}", f"{peak_kb / 1e3:.0f}"]


def run(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        service(folder, rounds)
        with tempfile.TemporaryDirectory() as own:
            imports.run(Path(own))
        with tempfile.TemporaryDirectory() as own:
            reporting.gateway_cpu(Path(own), rounds)
        with tempfile.TemporaryDirectory() as own:
            reporting.console(Path(own), rounds, CLIENTS)
        for lines in [1_000_000, 5_000_000]:
            write_log(folder / "log.plain", lines)
            rows.append(replay(folder / "log.plain", lines))
        with (folder / "log.plain").open("rb") as plain, gzip.open(folder / "log.gzip", "wb", 1) as packed:
            shutil.copyfileobj(plain, packed)
        rows.append(replay(folder / "log.gzip", lines))
    contenders.print_table("Replay of the example rules", ["lines", "lines a second", "peak resident MB"], rows)
