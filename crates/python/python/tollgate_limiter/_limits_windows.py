"""The `limits` library's three strategies, as Tollgate's limits.

The logic is written once, as coroutines. The blocking storage gives a `run` that never suspends.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable
from functools import lru_cache
from typing import Protocol, TypeVar

from . import _native
from ._errors import TollgateError
from ._native import Decision
from ._results import CounterReport

T = TypeVar("T")

# The largest limit, and the largest cost. Under a limit of this size, `remaining` gives the usage.
_MAX_AMOUNT = 10**15
_MILLISECOND = 0.001


class Runner(Protocol):
    def __call__(self, call: _native.Call[T], /) -> Awaitable[T]: ...


@lru_cache(maxsize=1024)
def _limit_text(count: int, expiry: int, algorithm: str) -> str:
    return f"{min(count, _MAX_AMOUNT)}/{expiry}s {algorithm}"


def _limit_in_key(key: str) -> int | None:
    """`limits` does not pass a fixed window's limit, but its keys end as `/10/1/minute` does."""
    parts = key.rsplit("/", 3)
    if len(parts) == 4 and parts[1].isdecimal():
        return int(parts[1])
    return None


class Windows:
    def __init__(self, limiter: _native.Limiter, run: Runner, key_prefix: str) -> None:
        self._limiter = limiter
        self._run = run
        self._prefix = f"{key_prefix}:"

    async def increment(self, key: str, expiry: int, amount: int) -> int:
        """Adds to a fixed window, and gives its count. As in `limits`, a denied hit counts too."""
        algorithm = "fixed from first"
        limit = _limit_in_key(key)
        if limit is not None and amount > 0:
            decision = await self.hit(key, limit, expiry, algorithm, amount)
            if decision.allowed:
                return decision.limit - decision.remaining

        change = self._limiter.charge if amount >= 0 else self._limiter.refund
        unlimited = _limit_text(_MAX_AMOUNT, expiry, algorithm)
        decision = await self._run(change(self._prefix + key, unlimited, {"cost": min(abs(amount), _MAX_AMOUNT)}))
        return decision.limit - decision.remaining

    async def fixed_count(self, key: str) -> int:
        counter = await self._fixed_counter(key)
        return counter.used if counter else 0

    async def fixed_end(self, key: str) -> float:
        counter = await self._fixed_counter(key)
        return time.time() + (counter.reset_after if counter else 0)

    async def hit(self, key: str, limit: int, expiry: int, algorithm: str, amount: int) -> Decision:
        text = _limit_text(limit, expiry, algorithm)
        return await self._run(self._limiter.hit(self._prefix + key, text, {"cost": min(amount, _MAX_AMOUNT)}))

    async def moving_window(self, key: str, expiry: int) -> tuple[float, int]:
        """The time of the oldest hit in the window, and the window's count."""
        used, falls_in = await self._usage(key, expiry, "log")
        if not used:
            return time.time(), 0
        return time.time() + falls_in - expiry, used

    async def sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        """The count and the time to live of the previous window, and of the current one.

        A node gives only the weighted count, so all of it is reported as the current window's, with a time to live
        that ends when that count next falls. From these `limits` works out the same remaining amount and reset time.
        """
        used, falls_in = await self._usage(key, expiry, "sliding")
        if not used:
            return 0, 0.0, 0, 0.0
        # `limits` takes the time to live modulo the window.
        return 0, 0.0, used, expiry + min(falls_in, expiry - _MILLISECOND)

    async def clear(self, key: str) -> None:
        await self._run(self._limiter.delete(self._prefix + key))

    async def clear_all(self) -> int:
        return await self._run(self._limiter.delete_prefixed(self._prefix))

    async def is_reachable(self) -> bool:
        try:
            await self._run(self._limiter.inspect(self._prefix))
        except TollgateError:
            return False
        return True

    async def _fixed_counter(self, key: str) -> CounterReport | None:
        report = await self._run(self._limiter.inspect(self._prefix + key))
        for counter in report.counters:
            if counter.algorithm == "fixed":
                return counter
        return None

    async def _usage(self, key: str, expiry: int, algorithm: str) -> tuple[int, float]:
        """A counter's usage, and the seconds until that next falls."""
        unlimited = await self._peek(key, _MAX_AMOUNT, expiry, algorithm)
        used = unlimited.limit - unlimited.remaining
        if not used:
            return 0, 0.0
        # Under a limit that is just used up, a hit has to wait exactly that long.
        used_up = await self._peek(key, used, expiry, algorithm)
        return used, used_up.retry_after or 0.0

    async def _peek(self, key: str, limit: int, expiry: int, algorithm: str) -> Decision:
        return await self._run(self._limiter.peek(self._prefix + key, _limit_text(limit, expiry, algorithm), {}))
