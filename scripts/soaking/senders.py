"""The threads that send traffic."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

MAX_SENDERS = 64


class Senders:
    """They stop when the block ends. An error in one is raised there, so that no check passes for lack of traffic."""

    def __init__(self) -> None:
        self.done = threading.Event()
        self.pool = ThreadPoolExecutor(MAX_SENDERS)
        self.running: list[Future[None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.pool.shutdown()
        for sender in self.running:
            sender.result()

    def start(self, count: int, send: Callable[[threading.Event], None]) -> None:
        """Runs `send` on so many threads. It must return once its event is set."""
        self.running += [self.pool.submit(send, self.done) for _ in range(count)]
