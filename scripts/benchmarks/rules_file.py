"""The memory that a large rules file takes in a gateway, and how soon a restless one is loaded."""

import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from harness import control, servers

from . import contenders

CLIENTS = 1_000_000
RULES = "client = ['header:x-api-key']\nrules = [{{ name = 'api', limits = ['{}/d'], tiers.pro = ['9000/d'] }}]\n"
# What comes before the rows, each row, and what comes after them.
SPELLINGS = {
    "rows of `[clients]`": ("[clients]\n", "{key} = 'pro'\n", ""),
    "one inline table": ("clients = {", "{key} = 'pro', ", "}"),
    "`[clients.ID]` tables": ("", "[clients.{key}]\ntier = 'pro'\n", ""),
    "dotted keys": ("", "clients.{key}.tier = 'pro'\n", ""),
    "each with an account and a billing day": (
        "[clients]\n",
        "{key} = {{ tier = 'pro', account = 'a{number}', billing_start = 2026-01-{day:02} }}\n",
        "",
    ),
}


def rows(row: str) -> Iterable[str]:
    return (row.format(key=f"key-{number:030}", number=number, day=1 + number % 28) for number in range(CLIENTS))


def replace(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.rename(path)


def limit_of(gateway: servers.Server) -> str | None:
    return control.check(gateway, "other").getheader("X-RateLimit-Limit")


def memory_at_rest(gateway: servers.Server) -> list[int]:
    """The peak, and what stays once the allocator has given back what is free."""
    time.sleep(4)
    return [gateway.peak_resident_bytes(), gateway.resident_bytes()]


def measure(path: Path, name: str, build: str = "release") -> list[str]:
    start, row, end = SPELLINGS[name]
    clients = start + "".join(rows(row)) + end
    replace(path, RULES.format(1))
    with servers.gateway(path, build=build) as gateway:

        def load(limit: int) -> None:
            replace(path, RULES.format(limit) + clients)
            servers.wait_for("the file", lambda: limit_of(gateway) == str(limit), seconds=300)

        started = time.monotonic()
        load(2)
        took = time.monotonic() - started
        first = memory_at_rest(gateway)
        for limit in [3, 4, 5]:
            load(limit)
        later = memory_at_rest(gateway)
    return [name, f"{len(clients) / 1e6:.0f}", f"{took:.2g}", *(f"{size / 1e6:.0f}" for size in first + later)]


def restless_seconds(path: Path, build: str = "release") -> float:
    """How long a file that is replaced every 100 ms takes to load."""
    replace(path, RULES.format(1))
    done = threading.Event()

    def write() -> None:
        while not done.wait(0.1):
            replace(path, RULES.format(2))

    with servers.gateway(path, build=build) as gateway:
        writer, started = threading.Thread(target=write), time.monotonic()
        writer.start()
        try:
            servers.wait_for("the file", lambda: limit_of(gateway) == "2")
            return time.monotonic() - started
        finally:
            done.set()
            writer.join()


def run(_rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rules.toml"
        contenders.print_table(
            "A gateway loads a rules file with a million clients, and then reloads it three times",
            ["", "file MB", "seconds", "peak MB", "resident MB", "peak after reloads", "resident after reloads"],
            [measure(path, name) for name in SPELLINGS],
        )
        print(f"A file that is replaced every 100 ms is in force after {restless_seconds(path):.2g} s.\n")
