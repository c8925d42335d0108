import os
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.urls import path, re_path

from tollgate_limiter import set_cost
from tollgate_limiter.django import rate_limit

from . import shared

IS_ASYNC = os.environ["TEST_SERVER"] == "uvicorn"

settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["tollgate_limiter.django.RateLimitMiddleware"],
    TOLLGATE={**shared.OPTIONS, "caller": f"{shared.__name__}.find_caller"},
)
app = get_asgi_application() if IS_ASYNC else get_wsgi_application()


def limited(limit: str, **options: Any) -> Callable[[Any], Any]:
    return rate_limit(limit, **{"by": "header:x-client", **options})


def after_csrf_check(view: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def checked(request: HttpRequest) -> HttpResponse:
        request.POST.get("token")
        return view(request)

    return checked


def echo(request: HttpRequest) -> HttpResponse:
    return HttpResponse(request.body)


def form(request: HttpRequest) -> HttpResponse:
    return HttpResponse(request.POST["user"])


def pause_blocking(request: HttpRequest) -> HttpResponse:
    shared.pause(request.headers["x-client"])
    return HttpResponse("ok")


async def pause_async(request: HttpRequest) -> HttpResponse:
    await shared.pause_async(request.headers["x-client"])
    return HttpResponse("ok")


def stream(request: HttpRequest) -> StreamingHttpResponse:
    client = request.headers["x-client"]
    return StreamingHttpResponse(shared.stream_async(client) if IS_ASYNC else shared.stream(client))


def endless(request: HttpRequest) -> StreamingHttpResponse:
    return StreamingHttpResponse(shared.endless_async() if IS_ASYNC else shared.endless())


def broken(request: HttpRequest) -> StreamingHttpResponse:
    return StreamingHttpResponse(shared.broken_async() if IS_ASYNC else shared.broken())


def fail(request: HttpRequest) -> HttpResponse:
    raise RuntimeError("the handler has failed")


def cost(request: HttpRequest) -> HttpResponse:
    set_cost(40, request.GET.get("rule"))
    return HttpResponse("ok")


def usage(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"usage": 25, "encoding": request.headers.get("accept-encoding")})


def ok(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok")


async def ok_async(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok")


two = limited("2/h log")
place = limited("1 concurrent", name="route-place")
tokens = limited("1000/h log", name="route-tokens", cost=10)
urlpatterns = [
    path("echo", echo),
    path("pause", pause_blocking),
    path("stream", stream),
    path("endless", endless),
    path("broken", broken),
    path("fail", fail),
    path("cost", cost),
    path("usage", usage),
    path("route/json", limited("2/h log", by="json:/user")(echo)),
    path("route/form", after_csrf_check(limited("2/h log", by="form:user")(form))),
    path("route/pause", place(pause_async if IS_ASYNC else pause_blocking)),
    path("route/stream", place(tokens(stream))),
    path("route/endless", place(endless)),
    path("route/broken", place(broken)),
    path("route/fail", place(fail)),
    path("route/cost", tokens(cost)),
    path("route/a", two(ok)),
    path("route/b", two(ok)),
    path("route/named-a", limited("2/h log", name="two")(ok)),
    path("route/named-b", limited("2/h log", name="two")(ok)),
    path("route/place", place(ok)),
    path("route/async", two(ok_async)),
    re_path("", ok),
]
