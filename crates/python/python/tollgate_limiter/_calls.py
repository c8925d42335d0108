"""Runs a native call on asyncio. To block instead, use the call's own `wait`."""

from __future__ import annotations

import asyncio
import contextvars
import itertools
import os
import weakref
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")


class _Dispatcher:
    """Runs one event loop's calls on the background thread, and hands their results to the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._completions = _native.Completions()
        self._waiters: dict[int, asyncio.Future[_native.Call[Any]]] = {}
        self._ids = itertools.count()
        # The reader would otherwise keep the context variables of its first caller alive.
        contextvars.Context().run(loop.add_reader, self._completions.fileno(), self._wake_waiters)

    async def finish(self, call: _native.Call[T]) -> _native.Call[T]:
        """Gives a call that has the result."""
        call_id = next(self._ids)
        waiter: asyncio.Future[_native.Call[T]] = self._loop.create_future()
        self._completions.spawn(call_id, call)
        self._waiters[call_id] = waiter
        try:
            return await waiter
        except BaseException:
            self._waiters.pop(call_id, None)
            self._completions.abort(call_id)
            # It may have a reservation by now, which the traceback must not keep alive.
            del waiter
            raise

    def _wake_waiters(self) -> None:
        for call_id, finished in self._completions.take_finished():
            waiter = self._waiters.pop(call_id, None)
            if waiter is not None and not waiter.done():
                waiter.set_result(finished)


# By the id of the loop. Only the loop's reader holds a dispatcher, so closing the loop frees its sockets.
_dispatchers: weakref.WeakValueDictionary[int, _Dispatcher] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_dispatchers.clear)


async def run(call: _native.Call[T]) -> T:
    """Gives the call's result, at once if no node has to be asked. Cancelling the task aborts the call."""
    if not call.start():
        loop = asyncio.get_running_loop()
        dispatcher = _dispatchers.get(id(loop))
        if dispatcher is None:
            dispatcher = _dispatchers[id(loop)] = _Dispatcher(loop)
        call = await dispatcher.finish(call)
    return call.result()
