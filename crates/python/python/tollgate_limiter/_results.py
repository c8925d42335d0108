"""What calls return, besides a `Decision`. The native module passes the fields in this order. Times are in seconds."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class LimitStatus:
    """How one of a hit's limits stands, whatever the others or a ban said."""

    allowed: bool
    retry_after: float | None
    """When it would have room. `None` if it had, or if waiting cannot help."""
    limit: int
    remaining: int
    reset_after: float


@dataclass(frozen=True, slots=True)
class Count:
    """How a plain counter stands. A missing one has the value 0."""

    value: int
    expires_in: float | None
    """`None` if it never expires, or is missing."""
    source: Literal["store", "failed_local"]


@dataclass(frozen=True, slots=True)
class CounterReport:
    """One counter of a key."""

    name: str
    """The limit's name, which is empty if it has none."""
    algorithm: str
    window: float
    used: int
    reset_after: float


@dataclass(frozen=True, slots=True)
class PenaltyReport:
    """A key's ban and strikes."""

    ban: float
    """How much of a ban is left. It is 0 if the key is not banned."""
    strikes: int
    strikes_reset_after: float


@dataclass(frozen=True, slots=True)
class KeyReport:
    """All that a key holds."""

    counters: list[CounterReport]
    penalty: PenaltyReport | None
    reservations: int


@dataclass(frozen=True, slots=True)
class KeyRate:
    """A key, and an estimate of its hits or denials in a second."""

    key: bytes
    per_second: int


@dataclass(frozen=True, slots=True)
class NodeReport:
    """How a node is doing."""

    address: str
    info: str | None
    """The text of its `INFO`. If it is `None`, `error` says why."""
    error: str | None
    hottest: list[KeyRate]
    most_denied: list[KeyRate]
