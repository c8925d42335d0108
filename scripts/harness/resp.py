"""Enough of a RESP2 client to set servers up, so that the scripts need nothing from PyPI."""

import socket
from collections.abc import Sequence
from typing import Any, Self

Reply = Any
Command = Sequence[object]
# Few enough that neither side's socket buffer fills.
PIPELINE_DEPTH = 200


class ReplyError(Exception):
    pass


def encode(command: Command) -> bytes:
    words = [str(word).encode() for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Connection:
    def __init__(self, port: int, host: str = "127.0.0.1"):
        self.socket = socket.create_connection((host, port), timeout=60)
        self.reader = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()
        self.socket.close()

    def call(self, *args: object) -> Reply:
        self.socket.sendall(encode(args))
        return self._read()

    def pipeline(self, commands: Sequence[Command]) -> list[Reply]:
        """The reply to each command. An error is among them as a ReplyError, and is not raised."""
        replies = []
        for start in range(0, len(commands), PIPELINE_DEPTH):
            batch = commands[start : start + PIPELINE_DEPTH]
            self.socket.sendall(b"".join(map(encode, batch)))
            for _ in batch:
                try:
                    replies.append(self._read())
                except ReplyError as error:
                    replies.append(error)
        return replies

    def _read(self) -> Reply:
        line = self.reader.readline().decode()
        kind, rest = line[:1], line[1:-2]
        match kind:
            case "+":
                return rest
            case "-":
                raise ReplyError(rest)
            case ":":
                return int(rest)
            case "$":
                return None if rest == "-1" else self.reader.read(int(rest) + 2)[:-2].decode()
            case "*":
                return [self._read() for _ in range(int(rest))]
        raise ConnectionError(f"unexpected reply {line!r}")
