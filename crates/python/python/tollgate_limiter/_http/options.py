"""The options of the middlewares and of the limits on routes."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict, TypeVar
from uuid import UUID

from .._base import BaseLimiter

RequestT = TypeVar("RequestT")

Path: TypeAlias = str | os.PathLike[str]
Strings: TypeAlias = str | Sequence[str]
CallerId: TypeAlias = str | bytes | int | UUID
Caller: TypeAlias = CallerId | tuple[CallerId | None, str | None] | None
FindCaller: TypeAlias = Callable[[RequestT], Caller]
FindCallerOrAwait: TypeAlias = Callable[[RequestT], Caller | Awaitable[Caller]]


class RouteOptions(TypedDict, total=False):
    """The keyword arguments of a limit that is written in code."""

    store: Strings | BaseLimiter | None
    """A node's URL, a list of them, or a limiter, for its deadline and failure policy."""
    name: str | None
    """Limits with one name share their counters."""
    by: Strings | None
    """What to count by, as in a rules file, such as `header:x-api-key`. The default is the caller, or its address."""
    cost: int | None
    """What a request uses, unless its handler calls `set_cost`. The default is 1."""
    trusted_proxies: Strings | None
    """The addresses and networks whose `X-Forwarded-For` is believed."""


class MiddlewareOptions(RouteOptions, total=False):
    """The keyword arguments of a middleware, which needs either `rules` or `limit`."""

    rules: Path | None
    """A rules file, which is reloaded when it changes, or the URL of the rules service."""
    limit: Strings | None
    """One limit or several, such as `100/min`, for every request."""
    rules_token: str | None
    """The service's token. The default is `TOLLGATE_RULES_TOKEN`, or else `TOLLGATE_ADMIN_TOKEN`."""
    rules_token_file: Path | None
    """That token, in a file that is read again when it changes."""
    rules_cache: Path | None
    """A copy of the service's rules, to start from while it is down."""
    rules_ca_file: Path | None
    """PEM certificates to trust for the service."""
    gateway_name: str | None
    """What the service calls this application."""
    traffic_reports: bool | None
    """Whether the service is told the counts of requests. The default is true."""


class _Kind(NamedTuple):
    types: tuple[type, ...]
    description: str


_STRING = _Kind((str,), "a str")
_STRINGS = _Kind((str, list, tuple), "a str or a list of them")
_PATH = _Kind((str, os.PathLike), "a path")

_LIMIT_KINDS = {
    "limit": _STRINGS,
    "name": _STRING,
    "by": _STRINGS,
    "cost": _Kind((int,), "an int"),
    "trusted_proxies": _STRINGS,
}
_SERVICE_KINDS = {
    "rules_token": _STRING,
    "rules_token_file": _PATH,
    "rules_cache": _PATH,
    "rules_ca_file": _PATH,
    "gateway_name": _STRING,
    "traffic_reports": _Kind((bool,), "True or False"),
}
_KINDS = {
    "rules": _Kind((str, os.PathLike), "a path or a URL"),
    "store": _Kind((str, list, tuple, BaseLimiter), "a URL, a list of them, or a Limiter"),
    **_LIMIT_KINDS,
    **_SERVICE_KINDS,
}


def check_options(options: Mapping[str, Any]) -> None:
    """Raises for an option that is unknown, has the wrong type, or would have no effect."""
    for name, value in options.items():
        _check_option(name, value)
    given = {name for name, value in options.items() if value is not None}
    if ("rules" in given) == ("limit" in given):
        raise TypeError("give either `rules` or `limit`")
    for name in sorted(given):
        if name in _LIMIT_KINDS and "rules" in given:
            raise TypeError(f"`{name}` goes with `limit`; with `rules`, set it in the rules")
        if name in _SERVICE_KINDS and not is_url(options.get("rules")):
            raise TypeError(f"`{name}` needs `rules` to be the URL of a rules service")


def is_url(rules: object) -> bool:
    return isinstance(rules, str) and "://" in rules


def as_list(strings: Strings | None) -> Sequence[str] | None:
    return [strings] if isinstance(strings, str) else strings


def _check_option(name: str, value: object) -> None:
    if name not in _KINDS:
        raise TypeError(f"unknown option `{name}`; the options are {', '.join(_KINDS)} and caller")
    if value is None:
        return
    kind = _KINDS[name]
    if not isinstance(value, kind.types):
        raise TypeError(f"`{name}` must be {kind.description}, not {type(value).__name__}")
    if isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, str):
                raise TypeError(f"each item of `{name}` must be a str, not {type(item).__name__}")
