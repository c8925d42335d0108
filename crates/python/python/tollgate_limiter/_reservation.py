"""Reservations that renew themselves, and settle when their blocks end."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Coroutine, Generator
from contextlib import suppress
from typing import Any

from . import _native
from ._calls import run
from ._errors import UnavailableError, require_allowed
from ._exit import settle_at_exit
from ._native import Decision
from ._options import Key, Limit, Limits


def _any_has_units(limits: Limits) -> bool:
    listed = [limits] if isinstance(limits, str | Limit) else limits
    return any(isinstance(limit, Limit) and limit.units is not None for limit in listed)


class _BaseReservation:
    def __init__(self, native: _native.Reservation, limits: Limits, cancel_on_error: bool) -> None:
        native.hand_over()
        settle_at_exit(native)
        self._native = native
        self._process_id = os.getpid()
        self._limits = limits
        self._cancel_on_error = cancel_on_error
        self.decision: Decision = native.decision
        """What the hit got, with the status of every limit."""

    @property
    def allowed(self) -> bool:
        """Whether the work may go ahead. If not, nothing is held."""
        return self.decision.allowed

    @property
    def id(self) -> Key:
        """Its id, by which any process can end it. It is a `str`, unless it was given as bytes that are not UTF-8."""
        try:
            return self._native.id.decode()
        except UnicodeDecodeError:
            return self._native.id

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return f"<{type(self).__name__} id={self.id!r} allowed={self.allowed}>"

    def _settlement(self, limits: Limits | None, cost: int | None) -> _native.Call[bool]:
        if limits is None and cost is not None:
            limits = self._limits
            # Limits with units would keep their estimates, and the cost would be lost without a word.
            if _any_has_units(limits):
                raise ValueError("the hit's limits have units of their own, so name the limits that the cost is for")
        return self._native.settle(limits, cost)

    def _is_inherited(self) -> bool:
        """A child that was forked within a block leaves the reservation to its parent."""
        return self._process_id != os.getpid()

    def _ending(self, error_type: type[BaseException] | None) -> _native.Call[bool]:
        if error_type is not None and self._cancel_on_error:
            return self._native.cancel()
        return self._native.settle(None, None)


class Reservation(_BaseReservation):
    """A hit that is not finished yet. It renews itself until it is ended or garbage-collected.

    `with` raises `RateLimitExceeded` if the hit was denied, sleeps out a `leaky` limit's hold, and settles at the end.
    """

    def __enter__(self) -> Reservation:
        hold = require_allowed(self.decision).hold
        if hold:
            try:
                time.sleep(hold)
            except BaseException:
                self._native.cancel().start()
                raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._is_inherited():
            return
        # The limiter goes on trying in the background, so an outage need not fail the block.
        with suppress(UnavailableError):
            self._ending(error_type).wait()

    def settle(self, limits: Limits | None = None, *, cost: int | None = None) -> bool:
        """Ends it and frees its places, and says whether it was still held.

        Each of `limits` gets its true cost: its units, or else `cost`. With only `cost`, the limits are the hit's own.
        In an outage this raises `UnavailableError`, and the limiter goes on trying in the background.
        """
        return self._settlement(limits, cost).wait()

    def cancel(self) -> bool:
        """Ends it and gives everything back, and says whether it was still held."""
        return self._native.cancel().wait()

    def renew(self) -> bool:
        """Renews it now, and says whether it is still held."""
        return self._native.renew().wait()


class AsyncReservation(_BaseReservation):
    """A `Reservation` for asyncio, and `async with`."""

    async def __aenter__(self) -> AsyncReservation:
        hold = require_allowed(self.decision).hold
        if hold:
            try:
                await asyncio.sleep(hold)
            except BaseException:
                self._native.cancel().start()
                raise
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._is_inherited():
            return
        with suppress(UnavailableError):
            await run(self._ending(error_type))

    async def settle(self, limits: Limits | None = None, *, cost: int | None = None) -> bool:
        """See `Reservation.settle`."""
        return await run(self._settlement(limits, cost))

    async def cancel(self) -> bool:
        """Ends it and gives everything back, and says whether it was still held."""
        return await run(self._native.cancel())

    async def renew(self) -> bool:
        """Renews it now, and says whether it is still held."""
        return await run(self._native.renew())


class PendingReservation:
    """A reservation that is made when this is awaited, or entered with `async with`."""

    def __init__(self, reserving: Coroutine[Any, Any, AsyncReservation]) -> None:
        self._reserving = reserving

    def __await__(self) -> Generator[Any, None, AsyncReservation]:
        return self._reserving.__await__()

    async def __aenter__(self) -> AsyncReservation:
        self._reservation = await self._reserving
        return await self._reservation.__aenter__()

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self._reservation.__aexit__(error_type)
