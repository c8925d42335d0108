"""Makes gates from options, and starts their exchanges."""

import functools
import inspect
import weakref
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from .. import _native
from .._base import BaseLimiter
from .._limiter import Limiter
from .exchange import Exchange
from .heads import RequestHead
from .options import Caller, Strings, as_list, check_options, is_url

# Limits that name the same nodes share their connections.
_limiters_by_urls: weakref.WeakValueDictionary[tuple[str, ...], Limiter] = weakref.WeakValueDictionary()


class Gate:
    """Rules, and the store in which they count."""

    def __init__(self, options: Mapping[str, Any], route: str | None = None) -> None:
        check_options(options)
        self.limiter = _limiter_of(options.get("store"))
        self.native = _native_gate_of(self.limiter._native, options, route)
        self._options = options
        self._route = route
        self._repeats: dict[int, _native.Gate] = {0: self.native}
        self._default_name = None
        if options.get("limit") is not None and options.get("name") is None:
            self._default_name = f"{route} {as_list(options['limit'])}"

    def begin(self, head: RequestHead, caller: Caller, outer: Exchange | None) -> Exchange:
        caller_id, tier = _split_caller(caller)
        gate = self._native_inside(outer)
        native = gate.begin(head.method, head.target, head.headers, head.peer, caller_id, tier)
        has_estimate = self._options.get("cost") is not None
        return Exchange(native, self.limiter, outer, self._default_name, has_estimate=has_estimate)

    def _native_inside(self, outer: Exchange | None) -> _native.Gate:
        """Equal limits on one request are numbered, or they would count it twice on one counter.

        The Node.js package numbers limits as they are made. Here that order can differ between workers.
        """
        repeat = 0
        if outer is not None and self._default_name is not None:
            repeat = sum(exchange.default_name == self._default_name for exchange in outer.outwards())
        if repeat not in self._repeats:
            route = f"{self._route or ''} #{repeat + 1}".strip()
            self._repeats[repeat] = _native_gate_of(self.limiter._native, self._options, route)
        return self._repeats[repeat]


class RouteLimit:
    """A limit that may be put on many routes. Each gets a gate of its own at its first request."""

    def __init__(self, limit: Strings, options: Mapping[str, Any]) -> None:
        if "rules" in options:
            raise TypeError("a route takes a limit; `rules` is an option of the middleware")
        self._options = {**options, "limit": limit}
        check_options(self._options)
        store = options.get("store")
        self._limiter = None if store is None else _limiter_of(store)
        self._gates: dict[tuple[str, BaseLimiter], Gate] = {}
        # A faulty limit must raise where it is written.
        self._make_gate("", self._limiter or _process_limiter())

    def gate_of(self, route: str, outer: Exchange | None) -> Gate:
        """Every worker must spell `route` alike, since the counters are named after it."""
        limiter = self._limiter or (_process_limiter() if outer is None else outer.outwards()[-1].limiter)
        if (route, limiter) not in self._gates:
            self._gates[route, limiter] = self._make_gate(route, limiter)
        return self._gates[route, limiter]

    def _make_gate(self, route: str, limiter: BaseLimiter) -> Gate:
        return Gate({**self._options, "store": limiter}, route)


def check_caller(find_caller: object, *, may_be_async: bool) -> None:
    if find_caller is not None and not callable(find_caller):
        raise TypeError(f"`caller` must be a function of the request, not {type(find_caller).__name__}")
    if not may_be_async and inspect.iscoroutinefunction(find_caller):
        raise TypeError("`caller` cannot be async under WSGI")


async def await_caller(find_caller: Callable[[Any], Any], request: object) -> Caller:
    found = find_caller(request)
    caller: Caller = await found if inspect.isawaitable(found) else found
    return caller


def name_of_handler(handler: object) -> str:
    """A name that is the same in every process, which a `repr` is not."""
    named: Any = handler if hasattr(handler, "__qualname__") else type(handler)
    return f"{named.__module__}.{named.__qualname__}"


def _split_caller(caller: Caller) -> tuple[str | bytes | None, str | None]:
    caller_id, tier = caller if isinstance(caller, tuple) and len(caller) == 2 else (caller, None)
    if isinstance(caller_id, int | UUID) and not isinstance(caller_id, bool):
        return str(caller_id), tier
    if caller_id is None or isinstance(caller_id, str | bytes):
        # A header that is empty names nobody.
        return caller_id or None, tier
    raise TypeError(f"`caller` must give an id, an id and a tier, or None, not {type(caller_id).__name__}")


def _limiter_of(store: Strings | BaseLimiter | None) -> BaseLimiter:
    if isinstance(store, BaseLimiter):
        return store
    if store is None:
        return Limiter()
    urls = (store,) if isinstance(store, str) else tuple(store)
    limiter = _limiters_by_urls.get(urls)
    if limiter is None:
        limiter = _limiters_by_urls[urls] = Limiter(urls)
    return limiter


@functools.cache
def _process_limiter() -> Limiter:
    """Routes that share a name must also share a store."""
    return Limiter()


def _native_gate_of(limiter: _native.Limiter, options: Mapping[str, Any], route: str | None) -> _native.Gate:
    rules = options.get("rules")
    if is_url(rules):
        return _native.Gate.of_service(limiter, options)
    if rules is not None:
        return _native.Gate.of_file(limiter, rules)
    rule = {
        "limit": as_list(options["limit"]),
        "name": options.get("name"),
        "route": route,
        "by": as_list(options.get("by")),
        "cost": options.get("cost"),
        "trusted_proxies": as_list(options.get("trusted_proxies")),
    }
    return _native.Gate.of_limit(limiter, rule)
