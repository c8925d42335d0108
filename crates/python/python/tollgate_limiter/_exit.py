"""Sends what limiters still hold back when they are garbage-collected, and when the interpreter exits."""

from __future__ import annotations

import atexit
import itertools
import os
import select
import time
import weakref

from . import _native

# For all limiters together.
_MAX_EXIT_SECONDS = 1.0


class _Flushes:
    """The flushes that run in the background. Only the exit waits for them."""

    def __init__(self) -> None:
        self._completions: _native.Completions | None = None
        self._running: set[int] = set()
        self._ids = itertools.count()

    def start(self, limiter: _native.Limiter) -> None:
        flush = limiter.flush()
        if flush.start():
            return
        if self._completions is None:
            self._completions = _native.Completions()
        self._forget_finished(self._completions)
        flush_id = next(self._ids)
        self._running.add(flush_id)
        self._completions.spawn(flush_id, flush)

    def wait(self, seconds: float) -> None:
        if self._completions is None:
            return
        deadline = time.monotonic() + seconds
        poller = select.poll()
        poller.register(self._completions, select.POLLIN)
        while self._running and poller.poll(max(0, deadline - time.monotonic()) * 1000):
            self._forget_finished(self._completions)

    def forget_all(self) -> None:
        self._completions = None
        self._running.clear()

    def _forget_finished(self, completions: _native.Completions) -> None:
        for flush_id, _ in completions.take_finished():
            self._running.discard(flush_id)


_flushes = _Flushes()
os.register_at_fork(after_in_child=_flushes.forget_all)

# By their ids. Unlike a WeakSet, these can be listed while another thread adds to them.
_limiters: weakref.WeakValueDictionary[int, _native.Limiter] = weakref.WeakValueDictionary()
_reservations: weakref.WeakValueDictionary[int, _native.Reservation] = weakref.WeakValueDictionary()


def flush_at_end(owner: object, limiter: _native.Limiter) -> None:
    """The end is that of `owner`, or of the interpreter."""
    _limiters[id(limiter)] = limiter
    weakref.finalize(owner, _flushes.start, limiter).atexit = False


def settle_at_exit(reservation: _native.Reservation) -> None:
    _reservations[id(reservation)] = reservation


@atexit.register
def _finish() -> None:
    for reservation_ref in _reservations.valuerefs():
        if reservation := reservation_ref():
            reservation.settle(None, None).start()
    for limiter_ref in _limiters.valuerefs():
        if limiter := limiter_ref():
            _flushes.start(limiter)
    _flushes.wait(_MAX_EXIT_SECONDS)
