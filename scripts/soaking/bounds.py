"""Holds what was seen to the promises in docs/cluster.md. Each check gives its complaints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import median

from .fleet import Fleet
from .plain_client import LOST_CONNECTION, Failure, PlainClient
from .secret_files import MARK
from .traffic import HOLD_S, HOLDERS, LIMIT, PLACES, SPENT, Caller, Traffic

LOST_TAIL_S = 0.25
FAILOVER_AFTER_KILL_S = 1


class Effect(Enum):
    # Every node still serves its slots.
    NONE = auto()
    # The same, but two nodes cannot forward to each other.
    BROKEN_LINK = auto()
    # A node joins and another leaves. With a second fault, the leaver may give up and count as killed.
    HAND_OVER = auto()
    KILL = auto()
    # A node may be evicted, and still serve the gateways that reach it. It offers its keys back.
    SILENCE = auto()


@dataclass
class Fault:
    name: str
    effect: Effect
    start: float


@dataclass
class Event:
    """One fault, or two that overlap. They never strike the same node. The rotation among them excuses nothing."""

    faults: list[Fault]
    # When the cluster had settled again.
    end: float

    @property
    def name(self) -> str:
        return " + ".join(fault.name for fault in self.faults)

    @property
    def start(self) -> float:
        return min(fault.start for fault in self.faults)

    @property
    def outages(self) -> list[Fault]:
        """The faults that may take a node out of service."""
        harmless = [Effect.NONE, Effect.BROKEN_LINK]
        if len(self.faults) == 1:
            harmless.append(Effect.HAND_OVER)
        return [fault for fault in self.faults if fault.effect not in harmless]

    @property
    def may_hide_both_copies(self) -> bool:
        return len(self.outages) > 1

    @property
    def may_destroy_both_copies(self) -> bool:
        return self.may_hide_both_copies and all(fault.effect != Effect.SILENCE for fault in self.outages)

    def extra_admissions(self, arrivals: Sequence[float], limit: int) -> int:
        """How far a caller may get beyond its limit."""
        extra = 0
        for fault in self.outages:
            if fault.effect == Effect.KILL and not self.may_hide_both_copies:
                extra += sum(abs(arrival - fault.start) <= LOST_TAIL_S for arrival in arrivals)
            else:
                extra += limit
        return extra

    def excuses_a_503(self, sent: float) -> bool:
        if not self.outages:
            return False
        start = min(fault.start for fault in self.outages)
        is_lone_kill = [fault.effect for fault in self.faults] == [Effect.KILL]
        end = start + FAILOVER_AFTER_KILL_S if is_lone_kill else self.end
        return start - LOST_TAIL_S <= sent <= end

    def excuses_on_a_forwarding_port(self, failure: Failure) -> bool:
        effects = {fault.effect for fault in self.faults}
        is_during = self.start - LOST_TAIL_S <= failure.sent <= self.end
        if failure.cause == LOST_CONNECTION:
            return is_during and (Effect.KILL in effects or Effect.HAND_OVER in effects)
        if failure.cause == "TRYAGAIN":
            return self.excuses_a_503(failure.sent) or (is_during and Effect.BROKEN_LINK in effects)
        return False


def counts(callers: Mapping[str, Caller], events: Sequence[Event]) -> Iterator[str]:
    for key, caller in callers.items():
        if len(caller.arrivals) != caller.statuses.count(200):
            yield f"{key} got {len(caller.arrivals)} through, and {caller.statuses.count(200)} answers of 200"
        if key in SPENT or key in HOLDERS:
            continue
        met = [event for event in events if event.start <= caller.last and caller.first <= event.end]
        most = LIMIT + sum(event.extra_admissions(caller.arrivals, LIMIT) for event in met)
        # A request whose answer was lost may have been counted.
        answered = sum(status in (200, 429) for status in caller.statuses)
        least = min(answered, LIMIT - (len(caller.statuses) - answered))
        if not least <= len(caller.arrivals) <= most:
            during = [event.name for event in met]
            yield f"{key} got {len(caller.arrivals)} through, not {least} to {most}, during {during}"


def spent_keys(traffic: Traffic, events: Sequence[Event]) -> Iterator[str]:
    """A spent key gets through again only while both its copies are out of reach, and then once for each."""
    for key in SPENT:
        arrivals = traffic.callers[key].arrivals
        if not arrivals:
            yield f"{key} never got through"
        unexcused = arrivals[1:]
        for event in events:
            if event.may_hide_both_copies:
                during = [arrival for arrival in unexcused if event.start <= arrival <= event.end]
                unexcused = [arrival for arrival in unexcused if arrival not in during[: len(event.outages)]]
        for arrival in unexcused:
            yield f"a spent key got through after {last_event(events, arrival).name}"


def places(traffic: Traffic, events: Sequence[Event]) -> Iterator[str]:
    """A place that a failure has lost can be given out again, while its request is still at the backend."""
    for crowd in traffic.backend.crowds:
        if crowd.in_flight == PLACES:
            continue
        met = [event for event in events if event.start <= crowd.time <= event.end + HOLD_S]
        arrivals = traffic.callers[crowd.key].arrivals
        most = PLACES + sum(event.extra_admissions(arrivals, PLACES) for event in met)
        if crowd.in_flight > most:
            last = last_event(events, crowd.time)
            yield f"{crowd.key} had {crowd.in_flight} in flight, not at most {most}, after {last.name}"
    for key in HOLDERS:
        if 429 not in traffic.callers[key].statuses:
            yield f"{key} was never denied a place"


def answers(traffic: Traffic, events: Sequence[Event]) -> Iterator[str]:
    for sent, status in traffic.failures:
        if status != 503 or not any(event.excuses_a_503(sent) for event in events):
            last = last_event(events, sent)
            yield f"a request got {status}, {sent - last.start:.1f} s after {last.name} began"


def forwarded_answers(client: PlainClient, events: Sequence[Event]) -> Iterator[str]:
    if not any(429 in caller.statuses for caller in client.callers.values()):
        yield "the plain client never reached a limit"
    for failure in client.failures:
        if not any(event.excuses_on_a_forwarding_port(failure) for event in events):
            last = last_event(events, failure.sent)
            yield f"the plain client got {failure.cause}, {failure.sent - last.start:.1f} s after {last.name} began"


def logins(fleet: Fleet) -> Iterator[str]:
    """A refused login shows in a gateway's log, even if an outage excuses its 503."""
    for gateway in fleet.gateways:
        if any(code in gateway.output() for code in ["WRONGPASS", "NOAUTH"]):
            yield "a node refused a gateway's password"
    if MARK in fleet.log():
        yield "a secret is in a log"


def last_event(events: Sequence[Event], time: float) -> Event:
    return max((event for event in events if event.start <= time), key=lambda event: event.start, default=events[0])


def quarters(samples: Sequence[float]) -> list[float]:
    return [median(samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4]) for n in range(4)]


def levels_off(name: str, samples: Sequence[float], slack: float) -> Iterator[str]:
    _, second, _, last = quarters(samples)
    if last > second + slack:
        yield f"{name} rose from {second:.0f} in the second quarter to {last:.0f} in the last"
