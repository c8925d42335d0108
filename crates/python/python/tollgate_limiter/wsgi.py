"""Middleware for Flask and any other WSGI application.

app.wsgi_app = RateLimitMiddleware(app.wsgi_app, rules="rules.toml", store="redis://localhost:6390")
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from ._http.bodies import read_wsgi_body
from ._http.exchange import Exchange, current_exchange
from ._http.gate import Gate, check_caller
from ._http.heads import as_text, change_environ, changed_wsgi_headers, head_of_environ
from ._http.options import Caller, FindCaller, MiddlewareOptions
from ._http.streams import WatchedStream, closers_of, pass_piece

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware"]


class RateLimitMiddleware:
    """Limits requests, by `rules` or by one `limit`."""

    def __init__(
        self, app: WSGIApplication, *, caller: FindCaller[Any] | None = None, **options: Unpack[MiddlewareOptions]
    ) -> None:
        """`caller` gets Werkzeug's `Request`, without the body."""
        check_caller(caller, may_be_async=False)
        self.app = app
        self._find_caller = None if caller is None else _taking_environ(caller)
        self._gate = Gate(options)
        self._gate.native.ready().wait()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        caller = None if self._find_caller is None else self._find_caller(environ)
        exchange = self._gate.begin(head_of_environ(environ), caller, current_exchange.get())
        admission = exchange.admit(lambda native: read_wsgi_body(native, environ))
        refusal = admission.refusal
        if refusal is not None:
            start_response(f"{refusal.status} {HTTPStatus(refusal.status).phrase}", as_text(refusal.headers))
            return [] if environ["REQUEST_METHOD"] == "HEAD" else [refusal.body]
        if admission.changes is not None:
            change_environ(environ, admission.changes)

        response = _Response(exchange, start_response)
        with exchange:
            body = self.app(environ, response.start)
            # A server treats these two specially: it counts the length of one, and sends the other from the kernel.
            if type(body) is list:
                response.send_whole(body)
                return body
            if _is_file(body, environ) and not exchange.holds_places:
                response.send_whole([])
                return body
        return WatchedStream(exchange, body, closers_of(body), response.send_head)


class _Response:
    """Keeps the head until the body starts, since until then an error may replace it."""

    def __init__(self, exchange: Exchange, start_response: StartResponse) -> None:
        self._exchange = exchange
        self._start_response = start_response
        self._head: tuple[str, list[tuple[str, str]]] | None = None
        self._write: Callable[[bytes], object] | None = None

    def start(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Callable[[bytes], object]:
        if self._write is not None:
            return self._start_response(status, headers, exc_info)
        self._head = (status, headers)
        return self.write

    def write(self, data: bytes) -> None:
        self.send_head()
        pass_piece(self._exchange, data)
        if self._write is not None:
            self._write(data)

    def send_head(self) -> None:
        if self._head is None or self._write is not None:
            return
        status, headers = self._head
        changes = self._exchange.native.respond(int(status[:3]), headers).wait()
        self._write = self._start_response(status, changed_wsgi_headers(headers, changes) if changes else headers)

    def send_whole(self, pieces: list[bytes]) -> None:
        self.send_head()
        for piece in pieces:
            self._exchange.read_data(piece)
        self._exchange.native.finish().wait()


def _is_file(body: object, environ: WSGIEnvironment) -> bool:
    wrapper = environ.get("wsgi.file_wrapper")
    return isinstance(wrapper, type) and isinstance(body, wrapper)


def _taking_environ(find_caller: FindCaller[Any]) -> Callable[[WSGIEnvironment], Caller]:
    from werkzeug.wrappers import Request

    return lambda environ: find_caller(Request(environ, populate_request=False, shallow=True))
