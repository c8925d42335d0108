"""The WSGI middleware and the Flask decorator, in this process."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from wsgiref import simple_server
from wsgiref.util import FileWrapper
from wsgiref.validate import validator

import pytest
from flask import Flask, abort, request, send_file
from flask.views import MethodView
from support import PATIENCE
from werkzeug import serving
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client, create_environ

from tollgate_limiter import _native
from tollgate_limiter.flask import rate_limit
from tollgate_limiter.wsgi import RateLimitMiddleware

from .servers import RULES, Reply


def app_with(**options: Any) -> Flask:
    app = Flask(__name__)
    app.wsgi_app = RateLimitMiddleware(app.wsgi_app, **options)  # type: ignore[method-assign]

    @app.route("/<path:path>", methods=["GET", "POST"])
    def echo(path: str) -> bytes:
        return request.get_data()

    return app


@contextmanager
def one_connection_to(server: Any) -> Iterator[HTTPConnection]:
    thread = threading.Thread(target=server.handle_request)
    thread.start()
    connection = HTTPConnection("127.0.0.1", server.socket.getsockname()[1], timeout=PATIENCE)
    try:
        yield connection
    finally:
        connection.close()
        thread.join()
        server.server_close()


def test_a_request_with_no_address_is_limited() -> None:
    client = Client(app_with(limit="1/h log"))
    assert [client.get("/a").status_code for _ in range(2)] == [200, 429]
    assert client.head("/a").data == b""


def test_rules_see_the_full_path_under_a_mount_or_a_script_name() -> None:
    app = app_with(rules=RULES)
    mounted = DispatcherMiddleware(Flask(__name__), {"/files": app})
    assert Client(mounted).get("/files/a").headers["x-ratelimit-remaining"] == "32"
    assert app.test_client().get("/a", base_url="http://app/files").headers["x-ratelimit-remaining"] == "31"


def test_a_server_with_no_raw_path_and_no_end_to_its_input_works() -> None:
    server = simple_server.make_server("127.0.0.1", 0, validator(app_with(rules=RULES)))
    with one_connection_to(server) as connection:
        # Decoded twice, this would be two segments.
        connection.request("POST", "/files/a%252Fb%3F", b'{"user": 1}', {"x-rule": "shadow"})
        reply = Reply(connection.getresponse())
    assert (reply.limit, reply.body) == (33, b'{"user": 1}')


def test_a_body_that_stalls_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_native, "BODY_TIMEOUT", 0.01)
    with one_connection_to(serving.make_server("127.0.0.1", 0, app_with(rules=RULES))) as connection:
        connection.request("POST", "/a", b"{", {"x-rule": "body", "content-length": "10"})
        sender = connection.sock.dup()
        with sender:
            response = connection.getresponse()
            sender.shutdown(socket.SHUT_WR)
        assert Reply(response).status == 408


def test_the_head_that_counts_is_the_one_that_is_sent() -> None:
    def app(environ: Any, start_response: Any) -> Iterator[bytes]:
        write = start_response("200 OK", [])
        if environ["PATH_INFO"] == "/write":
            write(b"written, ")
        elif environ["PATH_INFO"] == "/replace":
            start_response("503 Service Unavailable", [], sys.exc_info())
        else:
            raise RuntimeError("before the first piece")
        yield b"yielded"

    client = Client(RateLimitMiddleware(app, rules=RULES))
    headers = {"x-rule": "refund"}
    assert client.get("/replace", headers=headers).status_code == 503
    with pytest.raises(RuntimeError):
        client.get("/raise", headers=headers)
    reply = client.get("/write", headers=headers)
    assert (reply.text, reply.headers["x-ratelimit-remaining"]) == ("written, yielded", "9")


@pytest.mark.parametrize(("limit", "is_passed_on"), [("5/h", True), ("5 concurrent", False)])
def test_a_file_is_left_to_the_server_unless_it_holds_a_place(tmp_path: Path, limit: str, is_passed_on: bool) -> None:
    (tmp_path / "file").write_text("text")
    app = app_with(limit=limit)
    app.add_url_rule("/file", "file", rate_limit(limit)(lambda: send_file(tmp_path / "file")))
    environ = {**create_environ("/file"), "wsgi.file_wrapper": FileWrapper}
    start_response: Any = lambda status, headers: None  # noqa: E731
    body: Any = app(environ, start_response)
    assert isinstance(body, FileWrapper) == is_passed_on
    assert b"".join(body) == b"text"
    body.close()


def test_an_async_caller_is_refused() -> None:
    async def find_caller(request: object) -> str:
        return "id"

    with pytest.raises(TypeError, match="cannot be async under WSGI"):
        app_with(limit="1/h", caller=find_caller)


def test_the_decorator_needs_no_middleware_and_marks_an_abort() -> None:
    app = Flask(__name__)

    @app.post("/login")
    @rate_limit("2/h log", caller=lambda request: request.form["user"])
    def login() -> str:
        abort(401)

    replies = [app.test_client().post("/login", data={"user": user}) for user in "aaab"]
    assert [reply.status_code for reply in replies] == [401, 401, 429, 401]
    assert [reply.headers["x-ratelimit-remaining"] for reply in replies] == ["1", "0", "0", "1"]


@pytest.mark.parametrize("touched", ["method", "form", "json"])
def test_the_decorator_reads_a_body_whatever_has_been_read_before(touched: str) -> None:
    app = Flask(touched)

    @app.before_request
    def touch() -> None:
        getattr(request, touched)

    @app.post("/")
    @rate_limit("1/h log", by="json:/user")
    def echo() -> Any:
        return request.json

    replies = [app.test_client().post("/", json={"user": user}) for user in "aab"]
    assert [reply.status_code for reply in replies] == [200, 429, 200]
    assert replies[2].json == {"user": "b"}
    assert app.test_client().post("/", json={"user": "c" * (1 << 20)}).status_code == 413


def test_the_methods_of_a_class_count_apart() -> None:
    class Item(MethodView):
        @rate_limit("1/h log")
        def get(self) -> str:
            return "read"

        @rate_limit("1/h log")
        def post(self) -> str:
            return "written"

    app = Flask("methods")
    app.add_url_rule("/", view_func=Item.as_view("item"))
    statuses = [app.test_client().open("/", method=method).status_code for method in ("GET", "POST", "GET")]
    assert statuses == [200, 200, 429]
