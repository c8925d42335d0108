"""Follows a streamed response. Each piece passes at once, but for the last, which waits for the settlement."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator

from .._calls import run
from .exchange import Exchange


class WatchedStream:
    """It is no generator, since `close` must work on a stream that was never started."""

    def __init__(
        self,
        exchange: Exchange,
        pieces: Iterable[bytes],
        closers: Iterable[Callable[[], object]],
        send_head: Callable[[], None] | None = None,
    ) -> None:
        self._exchange = exchange
        self._closers = closers
        self._source = pieces
        self._pieces: Iterator[bytes] | None = None
        self._send_head = send_head

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        with self._exchange:
            if self._pieces is None:
                self._pieces = iter(self._source)
            piece = next(self._pieces, None)
        if self._send_head is not None:
            self._send_head()
        if piece is None:
            self._exchange.native.finish().wait()
            raise StopIteration
        pass_piece(self._exchange, piece)
        return piece

    def close(self) -> None:
        """A generator that is cut short may still report its cost, from a `finally`."""
        try:
            with self._exchange:
                for close in self._closers:
                    close()
        finally:
            self._exchange.native.close()


class AsyncWatchedStream:
    def __init__(self, exchange: Exchange, pieces: AsyncIterator[bytes]) -> None:
        self._exchange = exchange
        self._pieces = pieces

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        async with self._exchange:
            piece = await anext(self._pieces, None)
        if piece is None or self._exchange.read_data(piece):
            await run(self._exchange.native.finish())
        if piece is None:
            raise StopAsyncIteration
        return piece

    def close(self) -> None:
        self._exchange.native.close()


def closers_of(body: object) -> list[Callable[[], object]]:
    return [body.close] if hasattr(body, "close") else []


def pass_piece(exchange: Exchange, piece: bytes) -> None:
    if exchange.read_data(piece):
        exchange.native.finish().wait()
