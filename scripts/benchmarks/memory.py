"""Resident bytes a key, beside Redis. The whole process counts, not only its growth."""

from collections.abc import Sequence

from harness import servers

from . import contenders

MILLIONS = range(2, 11)


def growing(name: str) -> list[str]:
    """Adds a million keys at a time, each million under a prefix of the same length."""
    server, command = contenders.start(name)
    cells = [name]
    with server:
        for million in range(1, MILLIONS.stop):
            batch = [word.replace("key:", f"k{million:02}:") for word in command]
            contenders.load(server, batch, 1_000_000, 1_000_000, "-P", "50", "--sequential")
            if million in MILLIONS:
                cells.append(f"{server.resident_bytes() / server.call('DBSIZE'):.0f}")
    return cells


def filled(server: servers.Server, commands: Sequence[Sequence[str]], keys: int, hits_each: int) -> str:
    with server:
        for command in commands:
            contenders.load(server, command, keys * hits_each, keys, "-P", "50", "--sequential")
        return f"{server.resident_bytes() / keys:.0f}"


def shape(name: str, key: str, keys: int, hits_each: int = 1) -> str:
    server, command = contenders.start(name, key)
    return filled(server, [command], keys, hits_each)


def two_counters() -> list[str]:
    server, command = contenders.start("fixed")
    ours = filled(server, [[*command, "AND", "fixed", "1000", "30d"]], 2_000_000, 1)
    server, command = contenders.start("INCREX")
    second = [word.replace("key:", "two:") for word in command]
    return [ours, filled(server, [command, second], 2_000_000, 1)]


def run(_rounds: int) -> None:
    contenders.print_table(
        "Resident bytes a key: 16-byte keys, one counter",
        ["million keys", *map(str, MILLIONS)],
        map(growing, [*contenders.ALGORITHMS, "INCREX", "Lua token"]),
    )
    long_key = contenders.KEY.rjust(48, "x")
    contenders.print_table(
        "Resident bytes a key: other shapes",
        ["", "Tollgate", "Redis"],
        [
            ["48-byte keys, 2 million", *(shape(name, long_key, 2_000_000) for name in ["fixed", "INCREX"])],
            ["two counters, 2 million keys", *two_counters()],
            [
                "logs of 100 entries, 100,000 keys",
                *(shape(n, contenders.KEY, 100_000, 100) for n in ["log", "Lua log"]),
            ],
        ],
    )
