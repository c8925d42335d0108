"""Django's test clients, class-based views and settings, in this process."""

import asyncio
from typing import Any

import django
import pytest
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from django.template import engines
from django.template.response import SimpleTemplateResponse
from django.test import AsyncClient, Client, override_settings
from django.urls import path
from django.utils.asyncio import async_unsafe
from django.utils.decorators import method_decorator
from django.views import View

from tollgate_limiter.django import rate_limit

from .servers import RULES

MIDDLEWARE = ["tollgate_limiter.django.RateLimitMiddleware"]
limited = rate_limit("1/h log")


@method_decorator(limited, name="dispatch")
class Page(View):
    def get(self, request: HttpRequest) -> HttpResponse:
        template: Any = engines["django"].from_string("page")
        return SimpleTemplateResponse(template)


class OtherPage(Page):
    pass


class AsyncPage(View):
    async def get(self, request: HttpRequest) -> HttpResponse:
        return HttpResponse("async page")


urlpatterns = [
    path("page", Page.as_view()),
    path("other", OtherPage.as_view()),
    path("async", limited(AsyncPage.as_view())),
]


@pytest.fixture(autouse=True)
def configured() -> None:
    if not settings.configured:
        templates = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]
        settings.configure(ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__, TEMPLATES=templates)
        django.setup()


def test_class_based_views_count_apart_with_no_middleware() -> None:
    for target, text in [("/page", b"page"), ("/other", b"page"), ("/async", b"async page")]:
        allowed = Client().get(target)
        assert (allowed.content, allowed.headers["x-ratelimit-limit"]) == (text, "1")
        assert Client().get(target).status_code == 429


def test_both_test_clients_give_the_rules_the_path_and_the_query() -> None:
    with override_settings(MIDDLEWARE=MIDDLEWARE, TOLLGATE={"RULES": RULES}):
        client = Client()
        assert client.get("/files/é?q=1").headers["x-ratelimit-remaining"] == "32"
        assert client.get("/a?q=1", SCRIPT_NAME="/files").headers["x-ratelimit-remaining"] == "31"
        assert client.get("/files/a?q=2").headers["x-ratelimit-remaining"] == "32"

        async def scenario() -> list[str]:
            client = AsyncClient()
            return [(await client.get(f"/files/é?q={q}")).headers["x-ratelimit-remaining"] for q in (1, 1, 2)]

        assert asyncio.run(scenario()) == ["32", "31", "32"]


@async_unsafe
def find_in_database(request: HttpRequest) -> str:
    return request.GET["user"]


async def find_async(request: HttpRequest) -> str:
    return request.GET["user"]


@pytest.mark.parametrize("caller", [find_in_database, find_async])
def test_either_kind_of_caller_works_under_either_kind_of_server(caller: object) -> None:
    async def scenario() -> list[int]:
        client = AsyncClient()
        return [(await client.get(f"/?user={user}")).status_code for user in "aab"]

    with override_settings(MIDDLEWARE=MIDDLEWARE, TOLLGATE={"limit": "1/h log", "caller": caller}):
        client = Client()
        assert [client.get(f"/?user={user}").status_code for user in "aab"] == [404, 429, 404]
        assert asyncio.run(scenario()) == [404, 429, 404]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (None, "needs a setting such as TOLLGATE"),
        ({"limit": "1/h", "stor": "x"}, "TOLLGATE: unknown option `stor`"),
        ({"limit": "1/h", "caller": "os.no_such_function"}, "TOLLGATE: .*no_such_function"),
    ],
)
def test_a_faulty_setting_is_named(setting: object, message: str) -> None:
    with override_settings(MIDDLEWARE=MIDDLEWARE, TOLLGATE=setting), pytest.raises(ImproperlyConfigured, match=message):
        Client().get("/")
