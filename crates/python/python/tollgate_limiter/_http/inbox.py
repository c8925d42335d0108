"""Reads an ASGI request ahead of its application: for a rule that needs the body, and to see a disconnect."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias, TypeVar

from .. import _native
from .._calls import run

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]

T = TypeVar("T")

# Most requests have ended by then, and so need no task to watch them.
_WATCH_DELAY_SECONDS = 0.01
# A disconnect comes after the body. Behind more than this, it is seen only once the application reads on.
_READ_AHEAD_BYTES = 256 << 10
# So that tiny messages fill the queue too.
_MESSAGE_OVERHEAD_BYTES = 256


class CallerLeft(Exception):
    """The caller disconnected before its request was admitted."""


class Inbox:
    """Stands in for `receive`. The application gets the same messages, in the same order."""

    def __init__(self, receive: Receive, exchange: _native.Exchange) -> None:
        self._receive = receive
        self._exchange = exchange
        self._queue: deque[Message] = deque()
        self._queued_bytes = 0
        self._has_whole_body = False
        self._disconnect: Message | None = None
        self._error: Exception | None = None
        # Servers expect one reader at a time.
        self._reading = asyncio.Lock()
        self._has_room = asyncio.Event()
        self._watcher: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._waiting_call: asyncio.Task[Any] | None = None

    @property
    def has_caller_left(self) -> bool:
        return self._disconnect is not None

    async def receive(self) -> Message:
        while not self._queue:
            if self._error is not None:
                raise self._error
            if self._disconnect is not None:
                return self._disconnect
            await self._read_next()
        message = self._queue.popleft()
        self._queued_bytes -= _size_of(message)
        self._has_room.set()
        return message

    async def read_body(self, exchange: _native.Exchange) -> None:
        """Gives the body to the rules, and keeps it for the application."""
        try:
            await asyncio.wait_for(self._push_body(exchange), _native.BODY_TIMEOUT)
        except asyncio.TimeoutError:
            exchange.body_timed_out()

    async def run_unless_caller_leaves(self, call: _native.Call[T]) -> T:
        if self.has_caller_left:
            raise CallerLeft
        if call.start():
            return call.result()
        self._waiting_call = asyncio.ensure_future(run(call))
        self.watch()
        try:
            result: T = await self._waiting_call
        except asyncio.CancelledError:
            if self.has_caller_left:
                raise CallerLeft from None
            raise
        finally:
            self._waiting_call = None
            # A watcher that has started goes on, since cancelling its read could lose a message.
            if not isinstance(self._watcher, asyncio.Task):
                self.stop_watching()
        return result

    def watch(self) -> None:
        """Reads ahead, so that a disconnect frees the request's places even if the application never reads."""
        if self._watcher is None:
            self._watcher = asyncio.get_running_loop().call_later(_WATCH_DELAY_SECONDS, self._start_watcher)

    def stop_watching(self) -> None:
        if self._watcher is not None:
            self._watcher.cancel()
            self._watcher = None

    def _start_watcher(self) -> None:
        self._watcher = asyncio.ensure_future(self._read_ahead())

    async def _read_ahead(self) -> None:
        while self._disconnect is None and self._error is None:
            if self._has_whole_body or self._queued_bytes < _READ_AHEAD_BYTES:
                await self._read_next()
                # A `receive` that never waits must not starve the loop.
                await asyncio.sleep(0)
            else:
                self._has_room.clear()
                await self._has_room.wait()

    async def _push_body(self, exchange: _native.Exchange) -> None:
        # The pieces are joined, since a message for each byte of a slow body would take far more memory.
        body = bytearray()
        wants_more = True
        more_body = True
        while wants_more and more_body:
            message = await self.receive()
            if message["type"] != "http.request":
                raise CallerLeft
            data = bytes(message.get("body", b""))
            body += data
            wants_more = exchange.push_body(data)
            more_body = message.get("more_body", False)
        whole: Message = {"type": "http.request", "body": bytes(body), "more_body": more_body}
        self._queue.appendleft(whole)
        self._queued_bytes += _size_of(whole)

    async def _read_next(self) -> None:
        """Reads a message, or waits for the one that another task is reading."""
        is_being_read = self._reading.locked()
        async with self._reading:
            if is_being_read:
                return
            try:
                message = await self._receive()
            except Exception as error:
                self._error = error
            else:
                self._take(message)

    def _take(self, message: Message) -> None:
        if message["type"].endswith(".disconnect"):
            self._disconnect = message
            self._exchange.caller_left()
            if self._waiting_call is not None:
                self._waiting_call.cancel()
            return
        # After the whole body, only a disconnect should come, so the queue needs no bound until more does.
        is_last = message["type"] == "http.request" and not message.get("more_body", False)
        self._has_whole_body = is_last and not self._has_whole_body
        self._queue.append(message)
        self._queued_bytes += _size_of(message)


def _size_of(message: Message) -> int:
    data = message.get("body") or message.get("bytes") or message.get("text") or b""
    return len(data) + _MESSAGE_OVERHEAD_BYTES
