"""Gives a request's body to the rules, from a blocking stream or from a form that is parsed already."""

import io
import socket
import time
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import Any, Protocol
from urllib.parse import urlencode

from .. import _native
from .heads import RequestHead

_PIECE_BYTES = 16 << 10


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_wsgi_body(exchange: _native.Exchange, environ: MutableMapping[str, Any]) -> None:
    """Gives the body to the rules, and leaves a `wsgi.input` that has all of it again."""
    length = content_length(environ)
    if length is None and not environ.get("wsgi.input_terminated"):
        # A read would wait for the connection to close.
        return
    environ["wsgi.input"] = read_stream(exchange, environ["wsgi.input"], length, environ)


def read_stream(
    exchange: _native.Exchange, stream: Stream, length: int | None, environ: Mapping[str, Any]
) -> io.BufferedReader:
    """Gives `length` bytes to the rules, or else all. The result reads as `stream` would have."""
    rest = _Remainder(stream, length)
    body = bytearray()
    deadline = time.monotonic() + _native.BODY_TIMEOUT
    try:
        while True:
            with _time_limit(environ, deadline):
                data = rest.read(_PIECE_BYTES)
            body += data
            if not data or not exchange.push_body(data):
                break
        if not data and rest.bytes_left:
            exchange.body_broke_off()
    except TimeoutError:
        exchange.body_timed_out()
    except Exception:
        # Each server has its own exceptions for a disconnect, and for a faulty chunk.
        exchange.body_broke_off()
    return io.BufferedReader(_Replay(body, rest))


def content_length(environ: Mapping[str, Any]) -> int | None:
    try:
        return max(0, int(environ.get("CONTENT_LENGTH") or ""))
    except ValueError:
        return None


def encode_form(fields: Iterable[tuple[str, object]]) -> bytes:
    """Frameworks drop the body of a form that they have parsed, so the rules get its text fields anew."""
    return urlencode([(name, value) for name, value in fields if isinstance(value, str)], errors="replace").encode()


def head_for_encoded_form(head: RequestHead) -> RequestHead:
    """The rules would refuse an encoded form under the type of a multipart one."""
    headers = [header for header in head.headers if header[0].lower() not in ("content-type", b"content-type")]
    return head._replace(headers=headers)


@contextmanager
def _time_limit(environ: Mapping[str, Any], deadline: float) -> Iterator[None]:
    """WSGI has no way to limit a read, but gunicorn and Werkzeug give their socket."""
    seconds_left = deadline - time.monotonic()
    if seconds_left <= 0:
        raise TimeoutError
    connection = environ.get("gunicorn.socket") or environ.get("werkzeug.socket")
    if not isinstance(connection, socket.socket):
        yield
        return
    before = connection.gettimeout()
    connection.settimeout(min(seconds_left, before or seconds_left))
    try:
        yield
    finally:
        connection.settimeout(before)


class _Remainder:
    """What is left of a body. Some servers' streams go on into the connection's next request."""

    def __init__(self, stream: Stream, length: int | None) -> None:
        self._stream = stream
        self.bytes_left = length

    def read(self, size: int) -> bytes:
        if self.bytes_left is None:
            return self._stream.read(size)
        if self.bytes_left == 0:
            return b""
        data = self._stream.read(min(size, self.bytes_left))
        self.bytes_left -= len(data)
        return data


class _Replay(io.RawIOBase):
    """What has been read of a body, and then the rest."""

    def __init__(self, start: bytearray, rest: Stream) -> None:
        self._start = io.BytesIO(start)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
