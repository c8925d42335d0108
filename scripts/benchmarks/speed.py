"""Server CPU per decision, beside Redis."""

from contextlib import ExitStack
from statistics import median

from . import contenders

KEYS = 1_000_000
PEERS = ["INCREX", "Lua fixed", "Lua token", "Lua log"]
# Enough for about half a second of CPU or more, as the kernel reports it in ticks of 10 ms.
HITS = {1: 200_000, 16: 2_000_000, 64: 4_000_000}


def run(rounds: int) -> None:
    names = contenders.ALGORITHMS + PEERS
    micros: dict[tuple[str, int], list[float]] = {(name, depth): [] for name in names for depth in HITS}
    with ExitStack() as stack:
        started = {}
        for name in names:
            server, command = started[name] = contenders.start(name)
            contenders.fill(stack.enter_context(server), command, KEYS)
        for _ in range(rounds):
            for depth, hits in HITS.items():
                for name, (server, command) in started.items():
                    count = hits // 4 if name.startswith("Lua") else hits
                    micros[name, depth].append(
                        contenders.micros_per_hit(server, command, count, KEYS, "-P", str(depth))
                    )

    def lead(name: str, peer: str, depth: int) -> str:
        return f"{median(p / n for p, n in zip(micros[peer, depth], micros[name, depth], strict=True)):.1f}"

    contenders.print_table(
        "Microseconds of server CPU per decision",
        ["", *(f"depth {depth}" for depth in HITS)],
        ([name, *(f"{median(micros[name, depth]):.3g}" for depth in HITS)] for name in names),
    )
    pairs = [(name, "INCREX") for name in contenders.ALGORITHMS] + [(peer[4:], peer) for peer in PEERS[1:]]
    contenders.print_table(
        "Decisions per CPU-second, as a multiple of the peer's",
        ["", "peer", *(f"depth {depth}" for depth in HITS)],
        ([name, peer, *(lead(name, peer, depth) for depth in HITS)] for name, peer in pairs),
    )
