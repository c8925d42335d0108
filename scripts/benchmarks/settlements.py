"""What a reserved hit and its settlement cost together, beside a plain hit."""

from statistics import median

from . import contenders
from .workloads import SIMPLE

PAIRS = 1_000_000
DEPTH = 64
BUCKET_HIT = "RL.HIT {key} token 100 1d ID {id}"
PLANS = {
    "`token`, settled with its true cost": BUCKET_HIT + "; RL.SETTLE {key} {id} token 100 1d COST 2",
    "`token`, cancelled": BUCKET_HIT + "; RL.CANCEL {key} {id}",
    "`concurrent` alone, settled": "RL.HIT {key} concurrent 100 1m ID {id}; RL.SETTLE {key} {id}",
}


def compare(plan: str, rounds: int) -> list[str]:
    with contenders.node() as plain, contenders.node() as reserved:
        SIMPLE.fill(plain, SIMPLE.ours)
        SIMPLE.fill(reserved, [plan])
        hits, pairs = [], []
        for _ in range(rounds):
            hits.append(SIMPLE.micros_per_hit([plain], SIMPLE.ours, 2 * PAIRS, DEPTH))
            pairs.append(SIMPLE.micros_per_hit([reserved], [plan], PAIRS, DEPTH))
        if reserved.call("RL.TOP", "DENIED"):
            raise RuntimeError("hits were denied; use fewer rounds")
    multiple = median(pair / hit for pair, hit in zip(pairs, hits, strict=True))
    return [f"{median(hits):.3g}", f"{median(pairs):.3g}", f"{multiple:.1f}"]


def run(rounds: int) -> None:
    contenders.print_table(
        f"Microseconds of CPU at depth {DEPTH}",
        ["reservation", "a plain hit", "a reserved hit and its end", "multiple"],
        ([name, *compare(plan, rounds)] for name, plan in PLANS.items()),
    )
