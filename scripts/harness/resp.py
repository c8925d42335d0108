"""Enough of a RESP2 client to set servers up, so that the scripts need nothing from PyPI."""

import socket
from typing import Any, Self

Reply = Any


class ReplyError(Exception):
    pass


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
        words = [str(arg).encode() for arg in args]
        self.socket.sendall(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words))
        return self._read()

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
