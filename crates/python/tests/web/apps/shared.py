"""What the applications do, apart from their frameworks. A test steers a handler through files."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from tollgate_limiter import Limiter, set_cost

SIGNALS = Path(os.environ["TEST_SIGNALS"])
POLL_SECONDS = 0.005


def find_caller(request: Any) -> tuple[str | None, str | None]:
    return request.headers.get("x-user"), request.headers.get("x-plan")


OPTIONS: dict[str, Any] = {
    "rules": os.environ["TEST_RULES"],
    "store": Limiter(os.environ["TEST_STORE"], timeout=30),
    "caller": find_caller,
}


def pause(client: str) -> None:
    (SIGNALS / f"{client}.paused").touch()
    while not (SIGNALS / f"{client}.resume").exists():
        time.sleep(POLL_SECONDS)


async def pause_async(client: str) -> None:
    (SIGNALS / f"{client}.paused").touch()
    while not (SIGNALS / f"{client}.resume").exists():
        await asyncio.sleep(POLL_SECONDS)


def stream(client: str) -> Iterator[str]:
    yield "first\n"
    pause(client)
    yield "last\n"
    set_cost(300)


async def stream_async(client: str) -> AsyncIterator[str]:
    yield "first\n"
    await pause_async(client)
    yield "last\n"
    set_cost(300)


def endless() -> Iterator[str]:
    try:
        while True:
            yield "more\n"
            time.sleep(POLL_SECONDS)
    finally:
        set_cost(77)


async def endless_async() -> AsyncIterator[str]:
    set_cost(77)
    while True:
        yield "more\n"
        await asyncio.sleep(POLL_SECONDS)


def broken() -> Iterator[str]:
    yield "first\n"
    raise RuntimeError("the stream has failed")


async def broken_async() -> AsyncIterator[str]:
    yield "first\n"
    raise RuntimeError("the stream has failed")
