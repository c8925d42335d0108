from collections.abc import Callable, Iterator
from typing import Any

from flask import Flask, request

from tollgate_limiter import set_cost
from tollgate_limiter.flask import rate_limit
from tollgate_limiter.wsgi import RateLimitMiddleware

from . import shared

app = Flask(__name__)
app.wsgi_app = RateLimitMiddleware(app.wsgi_app, **shared.OPTIONS)  # type: ignore[method-assign]


def limited(limit: str, **options: Any) -> Callable[[Any], Any]:
    return rate_limit(limit, **{"by": "header:x-client", **options})


@app.before_request
def parse_form_as_a_csrf_check_would() -> None:
    if request.path == "/route/form":
        request.form.get("token")


def echo() -> bytes:
    return request.get_data()


def form() -> str:
    return request.form["user"]


def pause() -> str:
    shared.pause(request.headers["x-client"])
    return "ok"


def stream() -> Iterator[str]:
    return shared.stream(request.headers["x-client"])


def fail() -> str:
    raise RuntimeError("the handler has failed")


def cost() -> str:
    set_cost(40, request.args.get("rule"))
    return "ok"


def usage() -> dict[str, object]:
    return {"usage": 25, "encoding": request.headers.get("accept-encoding")}


def ok(path: str = "") -> str:
    return "ok"


async def ok_async() -> str:
    return "ok"


two = limited("2/h log")
place = limited("1 concurrent", name="route-place")
tokens = limited("1000/h log", name="route-tokens", cost=10)
VIEWS: dict[str, Any] = {
    "/echo": echo,
    "/pause": pause,
    "/stream": stream,
    "/endless": shared.endless,
    "/broken": shared.broken,
    "/fail": fail,
    "/cost": cost,
    "/usage": usage,
    "/route/json": limited("2/h log", by="json:/user")(echo),
    "/route/form": limited("2/h log", by="form:user")(form),
    "/route/pause": place(pause),
    "/route/stream": place(tokens(stream)),
    "/route/endless": place(shared.endless),
    "/route/broken": place(shared.broken),
    "/route/fail": place(fail),
    "/route/cost": tokens(cost),
    "/route/a": two(ok),
    "/route/b": two(ok),
    "/route/named-a": limited("2/h log", name="two")(ok),
    "/route/named-b": limited("2/h log", name="two")(ok),
    "/route/place": place(ok),
    "/route/async": two(ok_async),
    "/": ok,
    "/<path:path>": ok,
}
for path, view in VIEWS.items():
    app.add_url_rule(path, path, view, methods=["GET", "POST"])
