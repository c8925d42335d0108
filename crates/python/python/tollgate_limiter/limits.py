"""Storages for the `limits` library, and so for Flask-Limiter and slowapi.

The URL is `tollgate://[[name]:password@]host:port[,host:port...]`, or `tollgates://...` for TLS. With `async+` before
it, the storage is for `limits.aio`. With no host, it counts in this process.
"""

from __future__ import annotations

import logging
from collections.abc import Coroutine
from typing import Any, TypeVar, cast

from limits import __version__ as limits_version
from limits import storage
from limits.aio import storage as async_storage
from limits.aio.storage.base import SlidingWindowCounterSupport as AsyncSlidingWindowCounterSupport
from limits.errors import ConfigurationError
from limits.storage.base import SlidingWindowCounterSupport, TimestampedSlidingWindow

from . import _native
from ._calls import run
from ._errors import TollgateError
from ._limiter import Limiter
from ._limits_windows import Windows

__all__ = ["AsyncTollgateStorage", "TollgateStorage"]

T = TypeVar("T")

_LIMITER_OPTIONS = {"timeout", "max_memory", "ca_file", "password_file"}
# A late reply raises, as it does from the other storages, so the limiter's 50 ms would be too strict.
_DEFAULT_TIMEOUT = 1.0


def _node_urls(uri: str) -> list[str] | None:
    scheme, _, location = uri.partition("://")
    if not location.strip("/"):
        return None
    node_scheme = "rediss" if scheme.lower().endswith("tollgates") else "redis"
    user, at, hosts = location.rpartition("@")
    return [f"{node_scheme}://{user}{at}{host.strip()}" for host in hosts.split(",")]


def _connect(uri: str, options: dict[str, Any]) -> _native.Limiter:
    if limits_version.startswith("4."):
        raise ConfigurationError("the tollgate storage needs limits 5.0 or later")
    settings: dict[str, Any] = {"timeout": _DEFAULT_TIMEOUT}
    for name, value in options.items():
        if name in _LIMITER_OPTIONS:
            settings[name] = value
        else:
            # An application that changes only its URL still passes the options of its Redis client.
            logging.getLogger("tollgate_limiter").warning("the tollgate storage ignores the option %r", name)
    try:
        return Limiter(_node_urls(uri), on_failure="raise", **settings)._native
    except ValueError as error:
        raise ConfigurationError(str(error)) from error


async def _block_on(call: _native.Call[T]) -> T:
    return call.wait()


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return cast(T, finished.value)
    raise AssertionError("a blocking call suspended")


class TollgateStorage(
    storage.Storage, storage.MovingWindowSupport, SlidingWindowCounterSupport, TimestampedSlidingWindow
):
    """The storage for `tollgate://`. It takes `timeout`, `max_memory`, `ca_file` and `password_file`."""

    STORAGE_SCHEME = ["tollgate", "tollgates"]

    def __init__(
        self, uri: str = "tollgate://", wrap_exceptions: bool = False, key_prefix: str = "LIMITS", **options: Any
    ) -> None:
        super().__init__(uri, wrap_exceptions=wrap_exceptions)
        self._windows = Windows(_connect(uri, options), _block_on, key_prefix)

    @property
    def base_exceptions(self) -> type[Exception]:
        return TollgateError

    def incr(self, key: str, expiry: int, amount: int = 1) -> int:
        return _finish(self._windows.increment(key, expiry, amount))

    def get(self, key: str) -> int:
        return _finish(self._windows.fixed_count(key))

    def get_expiry(self, key: str) -> float:
        return _finish(self._windows.fixed_end(key))

    def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return _finish(self._windows.hit(key, limit, expiry, "log", amount)).allowed

    def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return _finish(self._windows.moving_window(key, expiry))

    def acquire_sliding_window_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return _finish(self._windows.hit(key, limit, expiry, "sliding", amount)).allowed

    def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return _finish(self._windows.sliding_window(key, expiry))

    def clear_sliding_window(self, key: str, expiry: int) -> None:
        _finish(self._windows.clear(key))

    def clear(self, key: str) -> None:
        _finish(self._windows.clear(key))

    def reset(self) -> int:
        return _finish(self._windows.clear_all())

    def check(self) -> bool:
        return _finish(self._windows.is_reachable())


class AsyncTollgateStorage(
    async_storage.Storage,
    async_storage.MovingWindowSupport,
    AsyncSlidingWindowCounterSupport,
    TimestampedSlidingWindow,
):
    """The storage for `async+tollgate://`. It has the options of `TollgateStorage`."""

    STORAGE_SCHEME = ["async+tollgate", "async+tollgates"]

    def __init__(
        self, uri: str = "async+tollgate://", wrap_exceptions: bool = False, key_prefix: str = "LIMITS", **options: Any
    ) -> None:
        super().__init__(uri, wrap_exceptions=wrap_exceptions)
        self._windows = Windows(_connect(uri, options), run, key_prefix)

    @property
    def base_exceptions(self) -> type[Exception]:
        return TollgateError

    async def incr(self, key: str, expiry: int, amount: int = 1) -> int:
        return await self._windows.increment(key, expiry, amount)

    async def get(self, key: str) -> int:
        return await self._windows.fixed_count(key)

    async def get_expiry(self, key: str) -> float:
        return await self._windows.fixed_end(key)

    async def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return (await self._windows.hit(key, limit, expiry, "log", amount)).allowed

    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        return await self._windows.moving_window(key, expiry)

    async def acquire_sliding_window_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return (await self._windows.hit(key, limit, expiry, "sliding", amount)).allowed

    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return await self._windows.sliding_window(key, expiry)

    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        await self._windows.clear(key)

    async def clear(self, key: str) -> None:
        await self._windows.clear(key)

    async def reset(self) -> int:
        return await self._windows.clear_all()

    async def check(self) -> bool:
        return await self._windows.is_reachable()
