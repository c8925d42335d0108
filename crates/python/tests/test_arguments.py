"""A bad argument raises an ordinary exception that names it."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import pytest

from tollgate_limiter import Ban, Limit, Limiter

# These get past the type checker, as they would in a program that has none.
unchecked: Any = Limiter()
UncheckedLimiter: Any = Limiter
UncheckedLimit: Any = Limit
URL = "redis://127.0.0.1:0"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: unchecked.hit(42, "1/s"), TypeError, "key must be a str or bytes, not int"),
        (lambda: unchecked.hit(None, "1/s"), TypeError, "key must be"),
        (lambda: unchecked.hit("k", 100), TypeError, "a limit must be a str"),
        (lambda: unchecked.hit("k", [["1/s"]]), TypeError, "a limit must be a str"),
        (lambda: unchecked.hit("k", "1/fortnight"), ValueError, "1/fortnight"),
        (lambda: unchecked.hit("k", "\ud800"), ValueError, "surrogates"),
        (lambda: unchecked.hit("k", []), ValueError, "at least one limit"),
        (lambda: unchecked.hit("k", [f"1/{n}s" for n in range(1, 18)]), ValueError, "16"),
        (lambda: unchecked.hit("k", Limit("1/s", key="other")), ValueError, "own key"),
        (lambda: unchecked.hit("k", "1 concurrent"), ValueError, "concurrent"),
        (lambda: unchecked.hit("k", "1/s", cots=2), TypeError, "'cots'"),
        (lambda: unchecked.hit("k", "1/s", cost=-1), ValueError, "cost cannot be negative"),
        (lambda: unchecked.hit("k", "1/s", cost=10**16), ValueError, "(?i)cost"),
        (lambda: unchecked.hit("k", "1/s", cost=10**400), ValueError, "cost is too large"),
        (lambda: unchecked.hit("k", "1/s", cost=math.nan), TypeError, "cost must be an int, not float"),
        (lambda: unchecked.hit("k", "1/s", id=""), ValueError, "(?i)id"),
        (lambda: unchecked.hit("k", "1/s", id="a", keep=math.inf), ValueError, "(?i)keep"),
        (lambda: unchecked.hit("k", "1/s", max_wait=math.nan), ValueError, "max_wait must be 0 seconds or more"),
        (lambda: unchecked.hit("k", "1/s", ban=3), TypeError, "ban must be a Ban"),
        (lambda: unchecked.hit("k", "1/s", ban=Ban(0, 1, 1)), ValueError, "strikes"),
        (lambda: unchecked.hit("k", "1/s", sync_interval=0), ValueError, "sync interval"),
        (lambda: unchecked.until_allowed("k", "1/s", timeout=-1), ValueError, "timeout must be 0 seconds or more"),
        (lambda: unchecked.ban("k", timedelta(seconds=-1)), ValueError, "duration must be 0 seconds or more"),
        (lambda: unchecked.ban("k", "1h"), TypeError, "duration must be seconds or a timedelta, not str"),
        (lambda: unchecked.ban("k", 1e300), ValueError, "400d"),
        (lambda: unchecked.ban("k", 10**400), ValueError, "duration is too large"),
        (lambda: unchecked.renew("k", "a", math.inf), ValueError, "400d"),
        (lambda: unchecked.increment("k", 2**63), ValueError, "amount is too large"),
        (lambda: unchecked.increment("k", expires_in=0), ValueError, "expiry"),
        (lambda: unchecked.settle("k", "a", cost=2), TypeError, "needs the limits"),
        (lambda: unchecked.delete_prefixed(""), ValueError, "1024|1,024"),
        (lambda: Limit("1/s", units=-1), ValueError, "units cannot be negative"),
        (lambda: Limit("1/s", name="n" * 65), ValueError, "64"),
        (lambda: UncheckedLimit(5), TypeError, "int"),
        (lambda: Limiter([]), ValueError, "URL"),
        (lambda: Limiter(""), ValueError, "URL"),
        (lambda: Limiter("http://127.0.0.1:0"), ValueError, "redis://"),
        (lambda: Limiter(URL, timeout=0), ValueError, "timeout"),
        (lambda: Limiter(URL, timeout=math.inf), ValueError, "timeout"),
        (lambda: Limiter(URL, on_failure="local", instances=0), ValueError, "instances"),
        (lambda: Limiter(URL, password_file="missing.txt"), ValueError, "missing.txt"),
        (lambda: Limiter(max_memory=-1), ValueError, "max_memory cannot be negative"),
        (lambda: UncheckedLimiter(on_failure="allow"), ValueError, "allow"),
        (lambda: UncheckedLimiter(6390), TypeError, "int"),
    ],
)
def test_a_bad_argument_is_refused(call: Callable[[], object], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        call()


def test_an_endless_timeout_is_no_error() -> None:
    assert Limiter().until_allowed("ann", "1/s leaky", timeout=math.inf)


def test_more_limits_than_the_cache_holds_stay_apart() -> None:
    limiter = Limiter()
    assert [limiter.peek("ann", f"{count}/h").limit for count in range(3000)] == list(range(3000))
