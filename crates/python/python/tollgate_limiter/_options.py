"""The types of the arguments."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from typing import Literal, TypeAlias, TypedDict

from ._native import check_limit

Key: TypeAlias = str | bytes
Seconds: TypeAlias = float | timedelta
FailurePolicy: TypeAlias = Literal["open", "closed", "local", "raise"]


@dataclass(frozen=True, slots=True)
class Limit:
    """A limit with more than its text. A faulty one raises `ValueError` here."""

    text: str
    """Such as `100/min`, `10/s token burst 20` or `5 concurrent`."""
    _: KW_ONLY
    name: str | None = None
    """Keeps its counter apart from others with the same algorithm and window."""
    units: int | None = None
    """Its own cost, in place of the call's."""
    key: Key | None = None
    """Its key, in place of the call's."""

    def __post_init__(self) -> None:
        check_limit(self)

    def with_units(self, units: int) -> "Limit":
        """The same limit, at this cost."""
        return replace(self, units=units)


Limits: TypeAlias = str | Limit | Sequence[str | Limit]


@dataclass(frozen=True, slots=True)
class Ban:
    """Bans a key for `duration` once it has been denied `strikes` times `within` a time."""

    strikes: int
    within: Seconds
    duration: Seconds


class HitOptions(TypedDict, total=False):
    """The keyword arguments of the calls that decide."""

    cost: int
    """The cost on each limit that has no units of its own. The default is 1."""
    id: Key | None
    """Makes an allowed hit leave a reservation. While that lasts, a hit with the same id counts nothing."""
    keep: Seconds | None
    """How long the reservation lasts unless it is renewed."""
    max_wait: Seconds | None
    """Denies a hit that a `leaky` limit would hold for longer."""
    ban: Ban | None
    """Makes each denial a strike toward a ban."""
    sync_interval: Seconds | None
    """Counts a busy key in this process, and sends its hits to the node on this interval."""
