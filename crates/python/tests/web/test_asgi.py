"""The ASGI middleware and the FastAPI dependency, in this process."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx
import pytest
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.testclient import TestClient
from starlette.middleware.base import BaseHTTPMiddleware
from support import PATIENCE, Node

from tollgate_limiter import Limiter, _native, set_cost
from tollgate_limiter.asgi import RateLimitMiddleware
from tollgate_limiter.fastapi import RateLimit

from .servers import RULES


def app_with(**options: Any) -> FastAPI:
    app = FastAPI()
    app.add_middleware(RateLimitMiddleware, **options)

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def anything() -> str:
        return "ok"

    return app


def client_of(app: Any) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app")


def test_the_lifespan_passes_through_and_the_test_client_is_limited() -> None:
    events = []

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        events.append("start")
        yield
        events.append("stop")

    app = FastAPI(lifespan=lifespan)
    app.add_middleware(RateLimitMiddleware, limit="1/h log")
    with TestClient(app) as client:
        assert [client.get("/").status_code for _ in range(2)] == [404, 429]
    assert events == ["start", "stop"]


def test_a_fault_is_raised_with_or_without_a_lifespan() -> None:
    with pytest.raises(ValueError, match="fortnight"), TestClient(app_with(limit="1/fortnight")):
        pass
    with pytest.raises(ValueError, match="fortnight"):
        TestClient(app_with(limit="1/fortnight")).get("/")


def test_rules_see_the_full_path_under_a_mount() -> None:
    app = FastAPI()
    app.mount("/files", app_with(rules=RULES))
    assert TestClient(app).get("/files/a").headers["x-ratelimit-limit"] == "33"


@pytest.mark.parametrize("identity", [42, uuid.uuid4(), b"\xff" * 100_000, "\ud800", ("id", None)], ids=type)
def test_an_async_function_names_the_caller(identity: Any) -> None:
    async def find_caller(request: Request) -> Any:
        return identity if "known" in request.query_params else None

    client = TestClient(app_with(limit="1/h log", caller=find_caller))
    assert [client.get(target).status_code for target in ("/?known", "/", "/?known")] == [200, 200, 429]


def test_a_caller_of_the_wrong_type_is_an_error() -> None:
    with pytest.raises(TypeError, match="`caller` must give an id.*not dict"):
        TestClient(app_with(limit="1/h", caller=lambda request: {"id": 1})).get("/")


def test_the_loop_runs_while_a_request_waits_for_the_node(node: Node) -> None:
    async def scenario() -> None:
        async with client_of(app_with(rules=RULES, store=Limiter(node.url, timeout=PATIENCE))) as client:
            assert (await client.get("/files/a")).headers["x-ratelimit-remaining"] == "32"
            node.freeze()
            waiting = asyncio.create_task(client.get("/files/a"))
            for _ in range(20):
                assert (await client.get("/unlimited")).status_code == 200
                await asyncio.sleep(0)
            assert not waiting.done()
            node.thaw()
            assert (await waiting).headers["x-ratelimit-remaining"] == "31"

    asyncio.run(scenario())


def test_a_limit_in_code_has_the_failure_policy_of_its_limiter(dead_url: str) -> None:
    assert TestClient(app_with(limit="1/h", store=dead_url)).get("/").status_code == 200
    closed = Limiter(dead_url, on_failure="closed")
    assert TestClient(app_with(limit="1/h", store=closed)).get("/").status_code == 503


def test_a_body_that_stalls_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_native, "BODY_TIMEOUT", 0.01)

    async def stalled() -> AsyncIterator[bytes]:
        yield b"{"
        await asyncio.Event().wait()

    async def scenario() -> int:
        async with client_of(app_with(rules=RULES)) as client:
            return (await client.post("/", content=stalled(), headers={"x-rule": "body"})).status_code

    assert asyncio.run(scenario()) == 408


def test_a_request_with_a_place_is_read_ahead_only_so_far() -> None:
    pieces_read = 0

    async def scenario() -> bytes:
        is_ahead = asyncio.Event()

        async def upload() -> AsyncIterator[bytes]:
            nonlocal pieces_read
            for number in range(100):
                pieces_read += 1
                if pieces_read == 4:
                    is_ahead.set()
                yield bytes([number]) * 65536

        app = FastAPI()
        app.add_middleware(RateLimitMiddleware, limit="1 concurrent")

        @app.post("/")
        async def echo_late(request: Request) -> Response:
            await is_ahead.wait()
            for _ in range(200):
                await asyncio.sleep(0)
            assert pieces_read == 4
            return Response(await request.body())

        async with client_of(app) as client:
            return (await client.post("/", content=upload())).content

    assert asyncio.run(scenario()) == b"".join(bytes([number]) * 65536 for number in range(100))


def test_a_rule_reads_the_true_cost_from_a_trailer(tmp_path: Path) -> None:
    rules = tmp_path / "rules.toml"
    rules.write_text('[[rules]]\nname = "a"\nlimits = ["100/h log"]\ncost_from = ["trailer:x-cost"]\n')

    async def app(scope: Any, receive: Any, send: Any) -> None:
        await send({"type": "http.response.start", "status": 200, "trailers": True})
        await send({"type": "http.response.body", "body": b"ok"})
        await send({"type": "http.response.trailers", "headers": [(b"x-cost", b"30")]})

    client = TestClient(RateLimitMiddleware(app, rules=rules))
    assert [client.get("/").headers["x-ratelimit-remaining"] for _ in range(2)] == ["99", "69"]


def test_a_cost_is_reported_through_other_middleware() -> None:
    async def pass_on(request: Request, call_next: Any) -> Any:
        return await call_next(request)

    app = FastAPI()
    app.add_middleware(BaseHTTPMiddleware, dispatch=pass_on)
    app.add_middleware(RateLimitMiddleware, limit="100/h log")

    @app.get("/")
    def stream() -> Response:
        def pieces() -> Any:
            yield "ok"
            set_cost(30)

        return StreamingResponse(pieces())

    client = TestClient(app)
    assert [client.get("/").headers["x-ratelimit-remaining"] for _ in range(2)] == ["99", "69"]


def test_a_cost_outside_a_request_gets_a_warning() -> None:
    with pytest.warns(RuntimeWarning, match="outside a request"):
        set_cost(1)


def test_the_dependency_needs_no_middleware() -> None:
    app = FastAPI()
    router = APIRouter(dependencies=[Depends(RateLimit("2/h log"))])

    @router.get("/plain")
    def plain() -> str:
        return "ok"

    @router.get("/own", dependencies=[Depends(RateLimit("1/h log"))])
    def own(response: Response) -> Response:
        return PlainTextResponse("ok", headers=response.headers)

    app.include_router(router)
    client = TestClient(app)
    replies = [client.get("/plain") for _ in range(3)]
    assert [reply.headers["x-ratelimit-remaining"] for reply in replies] == ["1", "0", "0"]
    assert (replies[2].status_code, replies[2].headers["content-type"]) == (429, "application/problem+json")
    assert client.get("/own").headers["x-ratelimit-limit"] == "1"
    assert client.get("/own").status_code == 429
    assert "parameters" not in client.get("/openapi.json").json()["paths"]["/plain"]["get"]


def test_an_applications_own_handler_for_429_comes_first() -> None:
    def handle(request: Request, error: Any) -> Response:
        return PlainTextResponse("slow down", 429, error.headers)

    app = FastAPI(exception_handlers={429: handle})  # type: ignore[dict-item]

    @app.get("/", dependencies=[Depends(RateLimit("1/h log"))])
    def index() -> None: ...

    denied = [TestClient(app).get("/") for _ in range(2)][-1]
    assert (denied.text, denied.headers["x-ratelimit-limit"]) == ("slow down", "1")


@pytest.mark.parametrize(("version", "is_watched"), [("2.1", False), ("2.3", True)])
def test_the_dependency_leaves_a_single_disconnect_to_the_stream(version: str, is_watched: bool) -> None:
    app = FastAPI()
    reads_during_handler = []
    reads = 0

    @app.get("/", dependencies=[Depends(RateLimit("1 concurrent"))])
    async def slow() -> None:
        # Timers fire in order, so the watcher's has fired by the end of this one.
        await asyncio.sleep(0.02)
        await asyncio.sleep(0)
        reads_during_handler.append(reads)

    async def server(scope: Any, receive: Any, send: Any) -> None:
        async def counting_receive() -> Any:
            nonlocal reads
            reads += 1
            return await receive()

        await app({**scope, "asgi": {"spec_version": version}}, counting_receive, send)

    assert TestClient(server).get("/").status_code == 200
    assert (reads_during_handler[0] > 0) == is_watched


def test_a_tcp_connection_with_no_address_is_not_a_trusted_proxy() -> None:
    app = app_with(limit="1/h log", trusted_proxies="127.0.0.1")
    no_address: Any = None
    client = TestClient(app, client=no_address)
    statuses = [client.get("/", headers={"x-forwarded-for": f"192.0.2.{host}"}).status_code for host in (1, 2)]
    assert statuses == [200, 429]


@pytest.mark.parametrize("limit", ["4/h log", "1 concurrent"])
def test_equal_limits_on_one_request_count_apart(limit: str) -> None:
    store = Limiter()
    inner = FastAPI(dependencies=[Depends(RateLimit(limit))])
    inner.get("/", dependencies=[Depends(RateLimit(limit))])(lambda: "ok")
    inner.add_middleware(RateLimitMiddleware, limit=limit, store=store)
    client = TestClient(RateLimitMiddleware(inner, limit=limit, store=store))
    assert [client.get("/").status_code for _ in range(4)] == [200] * 4


def test_workers_share_a_count_whichever_mounted_application_is_called_first() -> None:
    """Starlette makes a mounted application's middleware at its first request."""
    store = Limiter()

    def start_worker() -> TestClient:
        app = FastAPI()
        for prefix in ("/a", "/b"):
            mounted = FastAPI()
            mounted.get("/")(lambda: "ok")
            mounted.add_middleware(RateLimitMiddleware, limit="3/h log", store=store)
            app.mount(prefix, mounted)
        return TestClient(app)

    first, second = start_worker(), start_worker()
    replies = [first.get("/a/"), second.get("/b/"), second.get("/a/"), first.get("/b/")]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]


def test_limits_with_one_url_share_their_connections(dead_url: str) -> None:
    limits = [RateLimit("5/min", store=dead_url) for _ in range(3)]
    assert len({limit._route_limit._limiter for limit in limits}) == 1
