"""An exchange in ASGI's messages, for the middleware and the FastAPI dependency."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias

from .. import _native
from .._calls import run
from .exchange import Exchange
from .heads import changed_asgi_headers
from .inbox import Message

Scope: TypeAlias = MutableMapping[str, Any]
Send: TypeAlias = Callable[[Message], Awaitable[None]]

# The key of the innermost exchange. The context variable cannot tell a new exchange what encloses it,
# since uvicorn may start a request in the context of the one before it.
EXCHANGE_KEY = "tollgate_limiter.exchange"

_POLICY_VIOLATION = 1008
_HEAD_TYPES = ("http.response.start", "websocket.http.response.start")
_BODY_TYPES = ("http.response.body", "websocket.http.response.body")
_FILE_TYPES = ("http.response.pathsend", "http.response.zerocopysend")


class WatchedSend:
    """Stands in for `send`. Each message passes at once, but for the last, which waits for the settlement."""

    def __init__(self, exchange: Exchange, send: Send) -> None:
        self._exchange = exchange
        self._send = send
        self._has_trailers = False

    async def __call__(self, message: Message) -> None:
        kind = message["type"]
        is_last = False
        if kind in _HEAD_TYPES:
            self._has_trailers = message.get("trailers", False)
            message = await self._respond(message, message["status"])
        elif kind in _BODY_TYPES or kind in _FILE_TYPES:
            is_complete = self._exchange.read_data(message.get("body") or b"")
            is_last = is_complete or not (message.get("more_body") or self._has_trailers)
        elif kind == "http.response.trailers":
            message = {**message, "headers": list(message.get("headers", ()))}
            self._exchange.native.read_trailers(message["headers"])
            is_last = not message.get("more_trailers")
        elif kind == "websocket.accept":
            message = await self._respond(message, 101)
        elif kind == "websocket.close":
            # Before the handshake, the server answers 403. After it, this has no effect.
            await run(self._exchange.native.respond(403, ()))
            is_last = True
        if is_last:
            await run(self._exchange.native.finish())
        await self._send(message)

    async def _respond(self, message: Message, status: int) -> Message:
        headers = list(message.get("headers") or ())
        route_headers = self._exchange.route_headers
        if route_headers and {name.lower() for name, _ in headers}.isdisjoint(name for name, _ in route_headers):
            headers += route_headers
        changes = await run(self._exchange.native.respond(status, headers))
        return {**message, "headers": changed_asgi_headers(headers, changes) if changes else headers}


async def send_refusal(refusal: _native.Refusal, scope: Scope, send: Send) -> None:
    prefix = "http.response"
    if scope["type"] == "websocket":
        prefix = "websocket.http.response"
        if prefix not in (scope.get("extensions") or {}):
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
            return
    await send({"type": f"{prefix}.start", "status": refusal.status, "headers": refusal.headers})
    await send({"type": f"{prefix}.body", "body": refusal.body})


async def read_no_body(exchange: _native.Exchange) -> None:
    """For a WebSocket's handshake."""
