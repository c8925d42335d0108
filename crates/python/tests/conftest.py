"""The fixtures that the tests share."""

import socket
from collections.abc import Iterator

import pytest
from support import Node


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
