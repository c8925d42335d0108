"""Holds what was seen to the promises in docs/cluster.md. Each check gives its complaints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from .traffic import LIMIT, SPENT, Traffic

LOST_TAIL_S, FAILOVER_S = 0.25, 5


@dataclass
class Event:
    name: str
    promise: str
    start: float
    # When the cluster had settled again.
    end: float


def counts(traffic: Traffic, events: Sequence[Event]) -> Iterator[str]:
    for key, caller in list(traffic.callers.items()):
        met = [event for event in events if event.start <= caller.last and caller.first <= event.end]
        most = limit = 1 if key in SPENT else LIMIT
        for event in [] if key in SPENT else met:
            if event.promise == "killed":
                most += sum(abs(arrival - event.start) <= LOST_TAIL_S for arrival in caller.arrivals)
            most += LIMIT * (event.promise == "cut off")
        # A request whose answer was lost may have been counted.
        answered = sum(status in (200, 429) for status in caller.statuses)
        least = min(answered, limit - (len(caller.statuses) - answered))
        if not least <= len(caller.arrivals) <= most or len(caller.arrivals) != caller.statuses.count(200):
            during = "the run" if key in SPENT else [event.name for event in met]
            yield f"{key} got {len(caller.arrivals)} through, not {least} to {most}, during {during}"


def answers(traffic: Traffic, events: Sequence[Event]) -> Iterator[str]:
    def excuses(event: Event, sent: float) -> bool:
        end = {"killed": event.start + FAILOVER_S, "cut off": event.end}.get(event.promise)
        return end is not None and event.start - LOST_TAIL_S <= sent <= end

    for sent, status in traffic.failures:
        if status != 503 or not any(excuses(event, sent) for event in events):
            last = max((it for it in events if it.start <= sent), key=lambda it: it.start, default=events[0])
            yield f"a request got {status}, {sent - last.start:.1f} s after {last.name} began"


def quarters(samples: Sequence[float]) -> list[float]:
    return [median(samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4]) for n in range(4)]


def levels_off(name: str, samples: Sequence[float], slack: float) -> Iterator[str]:
    _, second, _, last = quarters(samples)
    if last > second + slack:
        yield f"{name} rose from {second:.0f} in the second quarter to {last:.0f} in the last"
