"""The simple and the mixed workload, beside Redis."""

from statistics import median

from harness import servers

from . import contenders
from .workloads import MIXED, SIMPLE, Workload

HITS = {1: 200_000, 16: 2_000_000, 64: 3_000_000}


def bytes_per_client(server: servers.Server, idle_bytes: int, workload: Workload) -> str:
    resident = server.resident_bytes()
    return f"{(resident - idle_bytes) / workload.keys:.0f} ({resident / workload.keys:.0f})"


def compare(name: str, workload: Workload, rounds: int) -> tuple[list[list[str]], list[str]]:
    """Gives the rows of the table of speed, and the row of the table of memory."""
    with contenders.node() as node, servers.redis(core=contenders.SERVER_CORE) as redis:
        idle = {server: server.resident_bytes() for server in (node, redis)}
        workload.fill(node, workload.ours)
        workload.fill(redis, workload.redis)
        memory = [bytes_per_client(server, idle[server], workload) for server in (node, redis)]
        ours: dict[int, list[float]] = {depth: [] for depth in HITS}
        theirs: dict[int, list[float]] = {depth: [] for depth in HITS}
        for _ in range(rounds):
            for depth, hits in HITS.items():
                ours[depth].append(workload.micros_per_hit([node], workload.ours, hits, depth))
                theirs[depth].append(workload.micros_per_hit([redis], workload.redis, hits, depth))
        if node.call("RL.TOP", "DENIED"):
            raise RuntimeError("hits were denied; use fewer rounds")
    cells = []
    for depth in HITS:
        lead = median(their / our for their, our in zip(theirs[depth], ours[depth], strict=True))
        cells.append(f"{median(ours[depth]):.3g} ({lead:.1f})")
    speed = [[f"{name}: Redis", *(f"{median(theirs[depth]):.3g}" for depth in HITS)], [f"{name}: Tollgate", *cells]]
    return speed, [f"{name}, {workload.keys:,} clients", *memory]


def run(rounds: int) -> None:
    results = [compare("mixed", MIXED, rounds), compare("simple", SIMPLE, rounds)]
    contenders.print_table(
        "Microseconds of server CPU per decision, with the multiple of Redis's rate in brackets",
        ["", *(f"depth {depth}" for depth in HITS)],
        [row for speed, _ in results for row in speed],
    )
    contenders.print_table(
        "Resident bytes that each client adds, with the whole process's in brackets",
        ["", "Tollgate", "Redis"],
        [memory for _, memory in results],
    )
