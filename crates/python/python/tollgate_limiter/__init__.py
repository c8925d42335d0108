"""Rate limits, counted in this process or on Tollgate nodes.

>>> Limiter().hit("user:42", "100/min").remaining
99
"""

from ._async_limiter import AsyncLimiter
from ._errors import RateLimitExceeded, RefusedError, TollgateError, UnavailableError, UpgradeNeededError
from ._http.exchange import set_cost
from ._limiter import Limiter
from ._native import Decision, __version__
from ._options import Ban, HitOptions, Limit
from ._reservation import AsyncReservation, Reservation
from ._results import Count, CounterReport, KeyRate, KeyReport, LimitStatus, NodeReport, PenaltyReport

__all__ = [
    "AsyncLimiter",
    "AsyncReservation",
    "Ban",
    "Count",
    "CounterReport",
    "Decision",
    "HitOptions",
    "KeyRate",
    "KeyReport",
    "Limit",
    "LimitStatus",
    "Limiter",
    "NodeReport",
    "PenaltyReport",
    "RateLimitExceeded",
    "RefusedError",
    "Reservation",
    "TollgateError",
    "UnavailableError",
    "UpgradeNeededError",
    "__version__",
    "set_cost",
]
