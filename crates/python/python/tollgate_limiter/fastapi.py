"""A limit on one FastAPI route. For the whole application, see `tollgate_limiter.asgi`.

@app.post("/login", dependencies=[Depends(RateLimit("5/min"))])
async def login(): ...
"""

# FastAPI reads the annotations of `RateLimit.__call__`, so they must not be postponed.

import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Any

from fastapi import HTTPException, Response
from fastapi.requests import HTTPConnection

from . import _native
from ._calls import run
from ._http.asgi_exchange import EXCHANGE_KEY, Scope, Send, read_no_body, send_refusal
from ._http.bodies import encode_form, head_for_encoded_form
from ._http.exchange import Exchange
from ._http.gate import RouteLimit, await_caller, check_caller, name_of_handler
from ._http.heads import as_text, change_header_map, changed_asgi_headers, head_of_scope
from ._http.inbox import CallerLeft, Inbox, Receive
from ._http.options import FindCallerOrAwait, RouteOptions, Strings

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimit"]

# As nginx logs a request whose caller has left.
_CLIENT_CLOSED_REQUEST = 499


class RateLimit:
    """A dependency that limits each route that has it, for HTTP or a WebSocket.

    Without a `store`, it counts in the middleware's, or else in this process.
    """

    def __init__(
        self, limit: Strings, *, caller: FindCallerOrAwait[Any] | None = None, **options: "Unpack[RouteOptions]"
    ) -> None:
        """`caller` gets the route's `Request` or `WebSocket`."""
        check_caller(caller, may_be_async=True)
        self._find_caller = caller
        self._route_limit = RouteLimit(limit, options)

    async def __call__(self, connection: HTTPConnection, response: Response) -> AsyncIterator[None]:
        # Starlette has no public way to stand in for a request's `receive`, or to ask what has been read.
        request: Any = connection
        exchange = await self._begin(request)
        inbox = Inbox(request._receive, exchange.native)
        request._receive = inbox.receive
        try:
            await _admit(exchange, request, inbox)
            await _add_headers(exchange, response)
            async with exchange:
                yield
            await run(exchange.native.finish())
        finally:
            inbox.stop_watching()
            exchange.native.close()

    async def _begin(self, request: Any) -> Exchange:
        caller = None if self._find_caller is None else await await_caller(self._find_caller, request)
        head = head_of_scope(request.scope)
        if _has_parsed_form(request):
            head = head_for_encoded_form(head)
        route = f"{request.scope['route'].path} {name_of_handler(request.scope['endpoint'])}"
        outer = request.scope.get(EXCHANGE_KEY)
        exchange = self._route_limit.gate_of(route, outer).begin(head, caller, outer)
        request.scope[EXCHANGE_KEY] = exchange
        return exchange


class _Refused(HTTPException):
    """An application's own handler for its status comes before ours."""

    def __init__(self, refusal: _native.Refusal) -> None:
        headers = {name: value for name, value in as_text(refusal.headers) if not name.startswith("content-")}
        super().__init__(refusal.status, headers=headers)
        self.refusal = refusal


async def _answer_refusal(_request: HTTPConnection, error: _Refused) -> Callable[..., Awaitable[None]]:
    refusal = error.refusal

    async def respond(scope: Scope, _receive: Receive, send: Send) -> None:
        await send_refusal(refusal, scope, send)

    return respond


async def _admit(exchange: Exchange, request: Any, inbox: Inbox) -> None:
    read_body = functools.partial(_read_body, request, inbox) if request.scope["type"] == "http" else read_no_body
    try:
        admission = await exchange.admit_async(read_body, inbox.run_unless_caller_leaves)
    except CallerLeft:
        raise HTTPException(_CLIENT_CLOSED_REQUEST, "the caller has left") from None
    if admission.refusal is not None:
        # FastAPI's own handler would give another body than the middleware does. The application has read its
        # handlers by now, so ours is added to the table that is in use.
        handlers, _ = request.scope.get("starlette.exception_handlers", ({}, {}))
        handlers[_Refused] = _answer_refusal
        raise _Refused(admission.refusal)
    if exchange.outer is None and not _repeats_disconnects(request.scope):
        inbox.stop_watching()
    elif admission.holds_places:
        inbox.watch()


def _repeats_disconnects(scope: Scope) -> bool:
    """A streamed response waits for a disconnect too, and never ends if that has gone to us alone.

    The middleware and uvicorn tell every reader. Hypercorn, whose version of ASGI is older, tells one.
    """
    version = scope.get("asgi", {}).get("spec_version", "2.0")
    return [int(number) for number in version.split(".")] >= [2, 3]


async def _add_headers(exchange: Exchange, response: Response) -> None:
    """FastAPI leaves these off a response that the handler makes itself. The middleware then adds them."""
    changes = await run(exchange.native.respond(200, response.raw_headers))
    if changes is not None:
        change_header_map(response.headers, changes)
        outermost = exchange.outwards()[-1]
        outermost.route_headers = changed_asgi_headers(outermost.route_headers, changes)


def _has_parsed_form(request: Any) -> bool:
    return bool(getattr(request, "_form", None)) and not hasattr(request, "_body")


async def _read_body(request: Any, inbox: Inbox, exchange: _native.Exchange) -> None:
    if _has_parsed_form(request):
        exchange.push_body(encode_form(request._form.multi_items()))
    elif hasattr(request, "_body"):
        exchange.push_body(request._body)
    elif not request._stream_consumed:
        await inbox.read_body(exchange)
