"""Middleware for FastAPI, Starlette and any other ASGI application on asyncio.

app.add_middleware(RateLimitMiddleware, rules="rules.toml", store="redis://localhost:6390")
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from ._calls import run
from ._http.asgi_exchange import EXCHANGE_KEY, Scope, Send, WatchedSend, read_no_body, send_refusal
from ._http.exchange import Exchange
from ._http.gate import Gate, await_caller, check_caller
from ._http.heads import changed_asgi_headers, head_of_scope
from ._http.inbox import CallerLeft, Inbox, Receive
from ._http.options import Caller, FindCallerOrAwait, MiddlewareOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware"]


class RateLimitMiddleware:
    """Limits HTTP requests and WebSocket handshakes, by `rules` or by one `limit`."""

    def __init__(
        self,
        app: Callable[[Any, Any, Any], Awaitable[None]],
        *,
        caller: FindCallerOrAwait[Any] | None = None,
        **options: Unpack[MiddlewareOptions],
    ) -> None:
        """`caller` gets Starlette's `Request`, without the body, or an `HTTPConnection` for a WebSocket."""
        self.app = app
        self._find_caller = caller
        self._gate: Gate | Exception
        try:
            check_caller(caller, may_be_async=True)
            if caller is not None:
                self._request_classes = _import_request_classes()
            self._gate = Gate(options)
        except Exception as error:
            # Starlette makes its middleware during the lifespan's first call. A server takes an exception
            # from that call to mean that there is no lifespan, and starts all the same.
            if not _is_loop_running():
                raise
            self._gate = error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._start(receive, send)
        if scope["type"] not in ("http", "websocket"):
            await self.app(scope, receive, send)
            return
        exchange = self._working_gate().begin(
            head_of_scope(scope), await self._caller_of(scope), scope.get(EXCHANGE_KEY)
        )
        scope[EXCHANGE_KEY] = exchange
        inbox = Inbox(receive, exchange.native)
        try:
            await self._serve(exchange, scope, inbox, send)
        finally:
            inbox.stop_watching()
            exchange.native.close()

    async def _serve(self, exchange: Exchange, scope: Scope, inbox: Inbox, send: Send) -> None:
        read_body = inbox.read_body if scope["type"] == "http" else read_no_body
        try:
            admission = await exchange.admit_async(read_body, inbox.run_unless_caller_leaves)
        except CallerLeft:
            return
        if admission.refusal is not None:
            await send_refusal(admission.refusal, scope, send)
            return
        if admission.changes is not None:
            scope["headers"] = changed_asgi_headers(scope["headers"], admission.changes)
        if admission.holds_places:
            inbox.watch()
        async with exchange:
            await self.app(scope, inbox.receive, WatchedSend(exchange, send))
        if not inbox.has_caller_left:
            # If the application has given no response, the server answers 500. Otherwise this has no effect.
            await run(exchange.native.fail())

    async def _start(self, receive: Receive, send: Send) -> None:
        try:
            await run(self._working_gate().native.ready())
        except Exception as error:
            await receive()
            await send({"type": "lifespan.startup.failed", "message": f"RateLimitMiddleware: {error}"})
            raise

    def _working_gate(self) -> Gate:
        if isinstance(self._gate, Exception):
            raise self._gate.with_traceback(None)
        return self._gate

    async def _caller_of(self, scope: Scope) -> Caller:
        if self._find_caller is None:
            return None
        return await await_caller(self._find_caller, self._request_classes[scope["type"]](scope))


def _import_request_classes() -> dict[str, Callable[[Scope], object]]:
    from starlette.requests import HTTPConnection, Request

    return {"http": Request, "websocket": HTTPConnection}


def _is_loop_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
