"""Middleware for Django, and a limit on one view. Both work under WSGI and ASGI.

MIDDLEWARE = ["tollgate_limiter.django.RateLimitMiddleware", ...]
TOLLGATE = {"rules": BASE_DIR / "rules.toml", "store": "redis://localhost:6390"}
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from asgiref.sync import async_to_sync, iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.utils.module_loading import import_string

from . import _native
from ._calls import run
from ._errors import TollgateError
from ._http.bodies import content_length, encode_form, head_for_encoded_form, read_stream
from ._http.exchange import Exchange, current_exchange
from ._http.gate import Gate, RouteLimit, await_caller, check_caller, name_of_handler
from ._http.heads import add_to_header_map, change_environ, change_header_map, head_of_environ, head_of_scope
from ._http.options import Caller, FindCallerOrAwait, RouteOptions, Strings
from ._http.streams import AsyncWatchedStream, WatchedStream

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware", "rate_limit"]

View = TypeVar("View", bound=Callable[..., Any])


class RateLimitMiddleware:
    """Limits requests by the options in the `TOLLGATE` setting, where `caller` may be a dotted path."""

    sync_capable = True
    async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)
        setting = getattr(settings, "TOLLGATE", None)
        if not isinstance(setting, Mapping):
            raise ImproperlyConfigured('RateLimitMiddleware needs a setting such as TOLLGATE = {"limit": "100/min"}')
        options = {str(name).lower(): value for name, value in setting.items()}
        caller = options.pop("caller", None)
        try:
            self._find_caller = import_string(caller) if isinstance(caller, str) else caller
            check_caller(self._find_caller, may_be_async=True)
            self._gate = Gate(options)
            self._gate.native.ready().wait()
        except (ImportError, TollgateError, TypeError, ValueError) as error:
            raise ImproperlyConfigured(f"TOLLGATE: {error}") from error

    def __call__(self, request: HttpRequest) -> HttpResponseBase | Awaitable[HttpResponseBase]:
        serve = _serve_async if self._is_async else _serve
        return serve(self._gate, self._find_caller, request, lambda: self.get_response(request))


def rate_limit(
    limit: Strings, *, caller: FindCallerOrAwait[Any] | None = None, **options: Unpack[RouteOptions]
) -> Callable[[View], View]:
    """Limits a view, which may be async. For a class, decorate the result of `as_view()`.

    Without a `store`, it counts in the middleware's, or else in this process.
    """
    check_caller(caller, may_be_async=True)
    route_limit = RouteLimit(limit, options)

    def decorate(view: View) -> View:
        def limited_view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            gate = route_limit.gate_of(_route_of(request, view), current_exchange.get())
            return _serve(gate, caller, request, lambda: view(request, *args, **kwargs))

        async def limited_async_view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            gate = route_limit.gate_of(_route_of(request, view), current_exchange.get())
            return await _serve_async(gate, caller, request, lambda: view(request, *args, **kwargs))

        wrapper: Callable[..., Any] = limited_async_view if iscoroutinefunction(view) else limited_view
        return cast(View, functools.wraps(view)(wrapper))

    return decorate


def _serve(gate: Gate, find_caller: Any, request: HttpRequest, call_view: Callable[[], Any]) -> HttpResponseBase:
    caller = None
    if find_caller is not None:
        caller = (async_to_sync(find_caller) if iscoroutinefunction(find_caller) else find_caller)(request)
    exchange = _begin(gate, request, caller)
    admission = exchange.admit(functools.partial(_read_body, request))
    if admission.refusal is not None:
        return _response_of(admission.refusal)
    _prepare_request(request, admission.changes)
    with exchange:
        response: HttpResponseBase = call_view()
        changes = exchange.native.respond(response.status_code, response.items()).wait()
        if _follow_response(exchange, response, changes):
            exchange.native.finish().wait()
    return response


async def _serve_async(
    gate: Gate, find_caller: Any, request: HttpRequest, call_view: Callable[[], Any]
) -> HttpResponseBase:
    caller = None
    if find_caller is not None:
        # A plain function may use the database, as `request.user` does.
        find = find_caller if iscoroutinefunction(find_caller) else sync_to_async(find_caller)
        caller = await await_caller(find, request)
    exchange = _begin(gate, request, caller)

    async def read_body(native: _native.Exchange) -> None:
        # Under ASGI, Django has all of the body by now.
        _read_body(request, native)

    # When the caller leaves, Django cancels this task, which ends the exchange.
    admission = await exchange.admit_async(read_body)
    if admission.refusal is not None:
        return _response_of(admission.refusal)
    _prepare_request(request, admission.changes)
    async with exchange:
        response: HttpResponseBase = await call_view()
        changes = await run(exchange.native.respond(response.status_code, response.items()))
        if _follow_response(exchange, response, changes):
            await run(exchange.native.finish())
    return response


def _route_of(request: HttpRequest, view: object) -> str:
    """The pattern tells apart the views that have one name, as classes do that inherit `dispatch`."""
    match = request.resolver_match
    return f"{match.route if match else ''} {name_of_handler(getattr(view, 'view_class', view))}"


def _begin(gate: Gate, request: HttpRequest, caller: Caller) -> Exchange:
    scope = getattr(request, "scope", None)
    if scope is None:
        head = head_of_environ(request.META, "utf-8")
    else:
        # An earlier middleware may have set the address.
        head = head_of_scope(scope)
        head = head._replace(peer=request.META.get("REMOTE_ADDR", head.peer))
    if _has_lost_body(request):
        head = head_for_encoded_form(head)
    return gate.begin(head, caller, current_exchange.get())


def _has_lost_body(request: Any) -> bool:
    """As when the CSRF check has parsed a multipart form."""
    return getattr(request, "_read_started", False) and not hasattr(request, "_body")


def _read_body(request: Any, exchange: _native.Exchange) -> None:
    # Django REST framework wraps the request, and reads the stream of the original.
    request = getattr(request, "_request", request)
    if _has_lost_body(request):
        fields = [(name, value) for name, values in request.POST.lists() for value in values]
        exchange.push_body(encode_form(fields))
    elif hasattr(request, "_body"):
        exchange.push_body(request.body)
    else:
        # Reading `request.body` would apply Django's limit on its size, in place of the rules' own.
        length = content_length(request.META)
        stream = request._stream
        if length is None and request.META.get("wsgi.input_terminated"):
            # Django takes a chunked body under WSGI for an empty one.
            stream = request.META["wsgi.input"]
        request._stream = read_stream(exchange, stream, length, request.META)


def _prepare_request(request: HttpRequest, changes: _native.HeaderChanges | None) -> None:
    if changes is not None:
        change_environ(request.META, changes)
        # That property is cached.
        request.__dict__.pop("headers", None)


def _response_of(refusal: _native.Refusal) -> HttpResponse:
    response = HttpResponse(refusal.body, status=refusal.status)
    del response.headers["Content-Type"]
    add_to_header_map(response.headers, refusal.headers)
    return response


def _follow_response(exchange: Exchange, response: HttpResponseBase, changes: _native.HeaderChanges | None) -> bool:
    """Says whether the response is whole. If it is not, its stream will finish the exchange."""
    if changes is not None:
        change_header_map(response.headers, changes)
    if not isinstance(response, StreamingHttpResponse):
        # A template is rendered after a view's decorators, whose limits read no body.
        if getattr(response, "is_rendered", True):
            exchange.read_data(getattr(response, "content", b""))
        return True
    if getattr(response, "file_to_stream", None) is not None and not exchange.holds_places:
        return True
    pieces: Any = response.streaming_content
    if response.is_async:
        response.streaming_content = AsyncWatchedStream(exchange, pieces)
    else:
        # The stream closes the view's generator itself, so that `set_cost` still works there.
        closers = response.__dict__.get("_resource_closers", [])
        stream = WatchedStream(exchange, pieces, closers.copy())
        closers.clear()
        response.streaming_content = stream
    return False
