"""The servers and commands that are compared, and the load that is put on them."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any

from harness import builds, programs, servers, tools

SERVER_CORE, LOAD_CORE = 0, 1
ALGORITHMS = ["fixed", "sliding", "token", "leaky", "log"]
KEY = "key:__rand_int__"  # 16 bytes once the generator has filled it in.
LIMIT, WINDOW_S = 100, 86400


def node(*flags: str) -> servers.Server:
    """A node as it is run in production, on one core."""
    return servers.node("--threads", "1", "--metrics", "127.0.0.1:0", *flags, core=SERVER_CORE)


def start(name: str, key: str = KEY) -> tuple[servers.Server, list[str]]:
    """Starts an algorithm of ours, INCREX or `Lua <script>`, and gives the command for one hit."""
    if name in ALGORITHMS:
        return node(), ["RL.HIT", key, name, str(LIMIT), "1d"]
    server = servers.redis(core=SERVER_CORE)
    if name == "INCREX":
        return server, ["INCREX", key, "BYINT", "1", "UBOUND", str(LIMIT), "EX", str(WINDOW_S), "ENX"]
    script = (tools.ROOT / "benches/lua" / f"{name.removeprefix('Lua ')}.lua").read_text()
    return server, ["EVALSHA", server.call("SCRIPT", "LOAD", script), "1", key, str(LIMIT), str(WINDOW_S)]


def load(server: servers.Server, command: Sequence[str], hits: int, keys: int, *flags: str) -> None:
    """Sends hits from 50 connections. The generator fails on the first error reply."""
    generator = ["taskset", "-c", str(LOAD_CORE), tools.conda("valkey-benchmark"), "-q", "-p", str(server.port)]
    sizes = ["-c", "50", "-r", str(keys), "-n", str(hits)]
    subprocess.run([*generator, *sizes, *flags, *command], check=True, capture_output=True, timeout=900)


def fill(server: servers.Server, command: Sequence[str], keys: int, hits_each: int = 1) -> None:
    load(server, command, keys * hits_each, keys, "-P", "50", "--sequential")
    if (found := server.call("DBSIZE")) != keys:
        raise RuntimeError(f"filled {found} keys, not {keys}")


def micros_per_hit(server: servers.Server, command: Sequence[str], hits: int, keys: int, *flags: str) -> float:
    """The server's CPU time for each hit, which holds even when the generator is the bottleneck."""
    before = server.cpu_seconds()
    load(server, command, hits, keys, *flags)
    return (server.cpu_seconds() - before) / hits * 1e6


def bench(server: servers.Server, *flags: object) -> Any:
    """The report of `tollgate bench`."""
    pinned = ["taskset", "-c", LOAD_CORE, builds.tollgate()]
    return json.loads(programs.output(*pinned, "bench", "--json", "--store", server.url(), *flags))


def generate(*args: object) -> list[float]:
    """The numbers that benches/load prints."""
    return list(map(float, programs.output("taskset", "-c", LOAD_CORE, builds.load_generator(), *args).split()))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)
