"""Lets one test drive a blocking object or its asyncio twin."""

import asyncio
import inspect
from typing import Any


class Blocking:
    """Has the methods of an asyncio object, and runs each to its end on a loop."""

    def __init__(self, target: object, loop: asyncio.AbstractEventLoop) -> None:
        self._target = target
        self._loop = loop

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._target, name)
        if not callable(attribute):
            return attribute

        def call(*args: object, **options: object) -> object:
            pending = attribute(*args, **options)
            assert inspect.isawaitable(pending)
            result = self._loop.run_until_complete(pending)
            return Blocking(result, self._loop) if hasattr(result, "__aenter__") else result

        return call

    def __enter__(self) -> object:
        return self.__getattr__("__aenter__")()

    def __exit__(self, *failure: object) -> None:
        self.__getattr__("__aexit__")(*failure)
