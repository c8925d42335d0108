"""The fixtures that the tests share."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from typing import Any, cast

import pytest
from support import PATIENCE, Node
from twins import Blocking

from tollgate_limiter import AsyncLimiter, Limiter


@pytest.fixture
def node() -> Iterator[Node]:
    with Node() as started:
        yield started


@pytest.fixture
def dead_url() -> Iterator[str]:
    """An address that refuses connections. Its port stays bound, so that nothing else takes it."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"redis://127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture(scope="session")
def lasting_node() -> Iterator[Node]:
    with Node() as started:
        yield started


@pytest.fixture
def empty_node(lasting_node: Node) -> Node:
    """For a test that does not stop its node, or read its totals."""
    assert lasting_node.call("FLUSHALL") == "+OK\r\n"
    return lasting_node


@pytest.fixture
def loop() -> Iterator[asyncio.AbstractEventLoop]:
    made = asyncio.new_event_loop()
    yield made
    made.close()


@pytest.fixture(params=["blocking", "asyncio"])
def make_limiter(request: pytest.FixtureRequest, loop: asyncio.AbstractEventLoop) -> Callable[..., Limiter]:
    """Makes a `Limiter`, or an `AsyncLimiter` that is driven like one."""

    def make(urls: str | list[str] | None = None, **options: Any) -> Limiter:
        options.setdefault("timeout", PATIENCE)
        if request.param == "blocking":
            return Limiter(urls, **options)
        return cast(Limiter, Blocking(AsyncLimiter(urls, **options), loop))

    return make


@pytest.fixture(params=["in_process", "on_a_node"])
def limiter(request: pytest.FixtureRequest, make_limiter: Callable[..., Limiter], empty_node: Node) -> Limiter:
    return make_limiter(empty_node.url if request.param == "on_a_node" else None)
