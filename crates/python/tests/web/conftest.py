"""A client of each framework under each of its servers."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest
from support import Node

from .servers import Client, Server

FRONT_ENDS = {
    "fastapi": ("uvicorn", "fastapi_app"),
    "flask": ("gunicorn", "flask_app"),
    "django-asgi": ("uvicorn", "django_app"),
    "django-wsgi": ("gunicorn", "django_app"),
}


@pytest.fixture(scope="package")
def servers(lasting_node: Node, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Server]]:
    with ExitStack() as stack:
        started = {}
        for name, (program, app) in FRONT_ENDS.items():
            server = Server(program, app, tmp_path_factory.mktemp(name), lasting_node.url)
            started[name] = stack.enter_context(server)
        yield started


@pytest.fixture(params=FRONT_ENDS)
def client(request: pytest.FixtureRequest, servers: dict[str, Server]) -> Iterator[Client]:
    made = Client(servers[request.param])
    yield made
    made.resume()
