"""The storage for `limits`, under that library, Flask-Limiter and slowapi."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastapi
import flask
import flask_limiter
import limits
import pytest
import slowapi
from fastapi.testclient import TestClient
from limits.errors import ConfigurationError, StorageError
from limits.storage import storage_from_string
from support import PATIENCE, Node, run_python, wait_for
from twins import Blocking

import tollgate_limiter.limits
from tollgate_limiter import UnavailableError

STRATEGIES = ["fixed-window", "moving-window", "sliding-window-counter"]
# So long that no test meets the edge of a window.
TEN_A_YEAR = limits.parse("10/year")

MakeStrategy = Callable[..., Any]


def uri_of(url: str) -> str:
    return url.replace("redis://", "tollgate://")


@pytest.fixture(params=["blocking", "asyncio"])
def make_strategy(request: pytest.FixtureRequest, loop: asyncio.AbstractEventLoop) -> MakeStrategy:
    def make(name: str, uri: str, **options: Any) -> Any:
        if not uri.startswith("memory"):
            options["timeout"] = PATIENCE
        if request.param == "blocking":
            return limits.strategies.STRATEGIES[name](storage_from_string(uri, **options))
        strategy: Any = limits.aio.strategies.STRATEGIES[name]
        return Blocking(strategy(storage_from_string(f"async+{uri}", **options)), loop)

    return make


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("is_on_node", [False, True])
def test_it_answers_as_the_memory_storage_does(
    make_strategy: MakeStrategy, empty_node: Node, name: str, is_on_node: bool
) -> None:
    ours = make_strategy(name, uri_of(empty_node.url) if is_on_node else "tollgate://")
    theirs = limits.strategies.STRATEGIES[name](storage_from_string("memory://"))
    for costs in [[1] * 12, [4, 4, 4, 2, 1], [11, 1], [10, 1]]:
        for cost in costs:
            assert ours.test(TEN_A_YEAR, "a/7/b", cost=cost) == theirs.test(TEN_A_YEAR, "a/7/b", cost=cost)
            assert ours.hit(TEN_A_YEAR, "a/7/b", cost=cost) == theirs.hit(TEN_A_YEAR, "a/7/b", cost=cost)
            found, expected = (strategy.get_window_stats(TEN_A_YEAR, "a/7/b") for strategy in [ours, theirs])
            assert found.remaining == expected.remaining
            assert found.reset_time == pytest.approx(expected.reset_time, abs=PATIENCE)
        ours.clear(TEN_A_YEAR, "a/7/b")
        theirs.clear(TEN_A_YEAR, "a/7/b")


@pytest.mark.parametrize(
    ("name", "remaining", "resets_in"),
    [("fixed-window", 10, 0), ("moving-window", 8, 25), ("sliding-window-counter", 5, 5)],
)
def test_the_stats_follow_the_windows(make_strategy: MakeStrategy, name: str, remaining: int, resets_in: int) -> None:
    item = limits.parse("10/minute")
    with Node("--manual-clock") as node:
        strategy = make_strategy(name, uri_of(node.url))
        for second, cost in [(0, 4), (30, 1), (50, 1)]:
            node.call(f"RL.CLOCK SET {second * 1000}")
            assert strategy.hit(item, cost=cost)
        node.call("RL.CLOCK SET 65000")
        before = time.time()
        stats = strategy.get_window_stats(item)
        assert stats.remaining == remaining
        assert before - 0.01 <= stats.reset_time - resets_in <= time.time() + 0.01


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_node_sees_denials(make_strategy: MakeStrategy, node: Node, name: str) -> None:
    strategy = make_strategy(name, uri_of(node.url))
    assert [strategy.hit(TEN_A_YEAR, cost=6) for _ in range(2)] == [True, False]
    assert (node.info("allowed_hits"), node.info("denied_hits")) == ("1", "1")


def test_a_fixed_window_counts_any_key_and_amount(empty_node: Node) -> None:
    storage = tollgate_limiter.limits.TollgateStorage(uri_of(empty_node.url), timeout=PATIENCE)
    assert [storage.incr("no limit here", 60, amount) for amount in [3, 0, 40, -5]] == [3, 3, 43, 38]
    assert storage.get("no limit here") == 38
    assert storage.incr("LIMITER/0/1/minute", 60) == 1


def test_a_reset_removes_only_its_own_keys(empty_node: Node) -> None:
    ours, other = (
        tollgate_limiter.limits.TollgateStorage(f"{uri_of(empty_node.url)}/0", key_prefix=prefix, timeout=PATIENCE)
        for prefix in ["shop", "shop2"]
    )
    for storage in [ours, other]:
        storage.incr("ann", 60)
        storage.acquire_entry("k" * 5000, 5, 60)
    assert ours.reset() == 2
    assert (ours.get("ann"), other.get("ann")) == (0, 1)


def test_an_outage_raises_as_the_library_expects(make_strategy: MakeStrategy, dead_url: str) -> None:
    with pytest.raises(UnavailableError):
        make_strategy("moving-window", uri_of(dead_url)).hit(TEN_A_YEAR)
    with pytest.raises(StorageError):
        make_strategy("fixed-window", uri_of(dead_url), wrap_exceptions=True).hit(TEN_A_YEAR)
    assert not storage_from_string(uri_of(dead_url)).check()


def test_a_url_has_a_password_and_several_nodes(caplog: pytest.LogCaptureFixture) -> None:
    with Node("--password", "p@ss") as first, Node("--password", "p@ss") as second:
        uri = f"tollgate://:p%40ss@127.0.0.1:{first.port},127.0.0.1:{second.port}"
        storage = tollgate_limiter.limits.TollgateStorage(uri, timeout=PATIENCE, socket_connect_timeout=30)
        assert "ignores the option 'socket_connect_timeout'" in caplog.text
        assert storage.check()
        assert all(storage.incr(f"user:{number}", 60) == 1 for number in range(50))
        assert storage.reset() == 50
    with pytest.raises(ConfigurationError):
        storage_from_string("tollgate://127.0.0.1:port")


def test_the_schemes_need_no_import() -> None:
    program = """
        import site, sys

        site.addsitedir(sys.argv[1])
        from limits.storage import storage_from_string

        assert "tollgate_limiter" not in sys.modules
        print(type(storage_from_string("async+tollgate://")).__name__, storage_from_string("tollgate://").check())
    """
    packages = Path(tollgate_limiter.__file__).parents[1]
    assert run_python(program, str(packages)) == "AsyncTollgateStorage True\n"


@pytest.mark.parametrize("name", STRATEGIES)
def test_flask_limiter(node: Node, name: str) -> None:
    app = flask.Flask(__name__)
    extension = flask_limiter.Limiter(
        lambda: "ann",
        app=app,
        default_limits=["2/year"],
        strategy=name,
        headers_enabled=True,
        storage_uri=uri_of(node.url),
        storage_options={"timeout": PATIENCE},
        in_memory_fallback_enabled=True,
    )
    app.add_url_rule("/", "index", lambda: "hello")
    client = app.test_client()
    answers = [client.get("/") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert [answer.headers["X-RateLimit-Remaining"] for answer in answers] == ["1", "0", "0"]
    assert node.call("DBSIZE") == ":1\r\n"

    extension.reset()
    assert client.get("/").status_code == 200
    node.stop()
    wait_for("the outage", lambda: not extension.storage.check())
    assert [client.get("/").status_code for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize("name", STRATEGIES)
def test_slowapi(empty_node: Node, name: str) -> None:
    app = fastapi.FastAPI()
    options: dict[str, Any] = {"timeout": PATIENCE}
    app.state.limiter = slowapi.Limiter(
        lambda: "ann", strategy=name, storage_uri=uri_of(empty_node.url), storage_options=options
    )

    def index(request: fastapi.Request) -> str:
        return "hello"

    app.get("/")(app.state.limiter.limit("2/year")(index))
    with TestClient(app) as client:
        assert [client.get("/").status_code for _ in range(3)] == [200, 200, 429]
    assert empty_node.call("DBSIZE") == ":1\r\n"
