"""Reads and changes the heads of requests and responses, in the forms of ASGI and WSGI."""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, unquote_to_bytes

from .._native import HeaderChanges

# Servers give these without `HTTP_`, sometimes empty, and sometimes with it as well.
_UNPREFIXED = ("CONTENT_TYPE", "CONTENT_LENGTH")
# What a path can have without an escape.
_PATH_CHARACTERS = "/:@!$&'()*+,;="
_UNKNOWN_ADDRESS = "0.0.0.0"


class RequestHead(NamedTuple):
    """In each `str`, a character stands for a byte."""

    method: str
    target: bytes
    headers: Sequence[tuple[bytes, bytes] | tuple[str, str]]
    peer: str | None


class HeaderMap(Protocol):
    """The headers of a response of Django, Werkzeug or Starlette. Their names ignore letter case."""

    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> str: ...
    def __setitem__(self, name: str, value: str, /) -> None: ...
    def __delitem__(self, name: str, /) -> None: ...


def head_of_scope(scope: Mapping[str, Any]) -> RequestHead:
    path = scope.get("raw_path") or _encode_path(scope["path"].encode(errors="surrogatepass"))
    query = scope.get("query_string", b"")
    if isinstance(query, str):
        query = wire_bytes(query)
    # Some test clients leave the query in `raw_path`.
    target = _join_target(path.partition(b"?")[0], query)
    return RequestHead(scope.get("method", "GET"), target, list(scope["headers"]), _peer_of(scope))


def head_of_environ(environ: Mapping[str, Any], encoding: str = "latin-1") -> RequestHead:
    """`encoding` is that of `SCRIPT_NAME` and `PATH_INFO`, which Django decodes in place."""
    script_name = wire_bytes(environ.get("SCRIPT_NAME") or "", encoding).rstrip(b"/")
    path_info = wire_bytes(environ.get("PATH_INFO") or "", encoding)
    target = wire_bytes(environ.get("RAW_URI") or environ.get("REQUEST_URI") or "")
    if not target:
        query = wire_bytes(environ.get("QUERY_STRING") or "")
        target = _join_target(_encode_path(script_name + path_info) or b"/", query)
    elif script_name and unquote_to_bytes(target.partition(b"?")[0]) == path_info:
        # A proxy has taken the prefix off.
        target = _encode_path(script_name) + target

    headers = []
    for key, value in environ.items():
        if key.startswith("HTTP_") and key[5:] not in _UNPREFIXED:
            headers.append((key[5:].replace("_", "-"), str(value)))
        elif key in _UNPREFIXED and value:
            headers.append((key.replace("_", "-"), str(value)))
    return RequestHead(environ["REQUEST_METHOD"], target, headers, environ.get("REMOTE_ADDR"))


def wire_bytes(text: str, encoding: str = "latin-1") -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def as_text(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]


def changed_asgi_headers(headers: Iterable[tuple[bytes, bytes]], changes: HeaderChanges) -> list[tuple[bytes, bytes]]:
    removed = changes.remove
    kept = [(name, value) for name, value in headers if name.lower() not in removed]
    return kept + changes.add


def changed_wsgi_headers(headers: Iterable[tuple[str, str]], changes: HeaderChanges) -> list[tuple[str, str]]:
    removed = [name.decode() for name in changes.remove]
    kept = [(name, value) for name, value in headers if name.lower() not in removed]
    return kept + as_text(changes.add)


def change_header_map(headers: HeaderMap, changes: HeaderChanges) -> None:
    for name in changes.remove:
        del headers[name.decode()]
    add_to_header_map(headers, changes.add)


def add_to_header_map(headers: HeaderMap, added: Iterable[tuple[bytes, bytes]]) -> None:
    """Django keeps one line for each name. Each header that the rules repeat is a list, so it can be joined."""
    for name, value in as_text(added):
        headers[name] = f"{headers[name]}, {value}" if name in headers else value


def change_environ(environ: MutableMapping[str, Any], changes: HeaderChanges) -> None:
    for removed in changes.remove:
        environ.pop(_environ_key(removed.decode()), None)
    for name, value in as_text(changes.add):
        environ[_environ_key(name)] = value


def _peer_of(scope: Mapping[str, Any]) -> str | None:
    client, server = scope.get("client"), scope.get("server")
    if client:
        return str(client[0])
    # A TCP connection that was reset at once has no address. It must not pass for loopback, which may be trusted.
    is_tcp = server is not None and server[1] is not None
    return _UNKNOWN_ADDRESS if is_tcp else None


def _environ_key(header_name: str) -> str:
    return "HTTP_" + header_name.upper().replace("-", "_")


def _encode_path(path: bytes) -> bytes:
    return quote(path, safe=_PATH_CHARACTERS).encode()


def _join_target(path: bytes, query: bytes) -> bytes:
    return path + b"?" + query if query else path
