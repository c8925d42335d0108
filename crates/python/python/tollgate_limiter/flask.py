"""A limit on one Flask view. For the whole application, see `tollgate_limiter.wsgi`.

@app.post("/login")
@rate_limit("5/min")
def login(): ...
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from flask import Request, Response, after_this_request, current_app, request

from . import _native
from ._http.bodies import encode_form, head_for_encoded_form, read_stream, read_wsgi_body
from ._http.exchange import Exchange, current_exchange
from ._http.gate import Gate, RouteLimit, check_caller, name_of_handler
from ._http.heads import as_text, change_header_map, head_of_environ
from ._http.options import Caller, FindCallerOrAwait, RouteOptions, Strings
from ._http.streams import WatchedStream, closers_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["rate_limit"]

View = TypeVar("View", bound=Callable[..., Any])


def rate_limit(
    limit: Strings, *, caller: FindCallerOrAwait[Request] | None = None, **options: Unpack[RouteOptions]
) -> Callable[[View], View]:
    """Limits a view, which may be async. Put it below the route's decorator.

    Without a `store`, it counts in the middleware's, or else in this process.
    """
    check_caller(caller, may_be_async=True)
    route_limit = RouteLimit(limit, options)

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def limited_view(*args: Any, **kwargs: Any) -> Any:
            # The methods of a class share an endpoint.
            route = f"{current_app.name}.{request.endpoint} {name_of_handler(view)}"
            gate = route_limit.gate_of(route, current_exchange.get())
            found = None if caller is None else current_app.ensure_sync(caller)(request)
            return _serve(gate, found, lambda: current_app.ensure_sync(view)(*args, **kwargs))

        return cast(View, limited_view)

    return decorate


def _serve(gate: Gate, caller: Caller, call_view: Callable[[], Any]) -> Any:
    head = head_of_environ(request.environ)
    if _has_parsed_form():
        head = head_for_encoded_form(head)
    exchange = gate.begin(head, caller, current_exchange.get())
    refusal = exchange.admit(_read_body).refusal
    if refusal is not None:
        return current_app.response_class(refusal.body, refusal.status, as_text(refusal.headers))

    token = current_exchange.set(exchange)
    try:
        return call_view()
    except BaseException:
        # Flask may yet make a response of it, which needs the limit's headers. So only the places are freed.
        exchange.native.caller_left()
        raise
    finally:
        current_exchange.reset(token)
        after_this_request(functools.partial(_respond, exchange))


def _respond(exchange: Exchange, response: Response) -> Response:
    changes = exchange.native.respond(response.status_code, response.headers.to_wsgi_list()).wait()
    if changes is not None:
        change_header_map(response.headers, changes)
    if response.is_sequence or (response.direct_passthrough and not exchange.holds_places):
        exchange.native.finish().wait()
    else:
        response.response = WatchedStream(exchange, response.iter_encoded(), closers_of(response.response))
    return response


def _has_parsed_form() -> bool:
    return "form" in request.__dict__ and bool(request.form)


def _read_body(exchange: _native.Exchange) -> None:
    if _has_parsed_form():
        exchange.push_body(encode_form(request.form.items(multi=True)))
    elif getattr(request, "_cached_data", None) is not None:
        exchange.push_body(request.get_data())
    elif "stream" in request.__dict__:
        # Werkzeug would not look at `wsgi.input` again.
        request.stream = read_stream(exchange, request.stream, None, request.environ)
    else:
        read_wsgi_body(exchange, request.environ)
