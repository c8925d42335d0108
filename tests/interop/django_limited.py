"""A Django view behind django-ratelimit, with Django's own Redis cache at the URL in argv[1]."""

import sys
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from django.http import HttpResponse
from django.test import Client
from django.urls import path
from django_ratelimit.core import get_usage
from django_ratelimit.decorators import ratelimit

# So long that the window does not end during the test.
RATE = "10/100000d"

settings.configure(
    ALLOWED_HOSTS=["testserver"],
    CACHES={"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": sys.argv[1]}},
    ROOT_URLCONF=__name__,
)
django.setup()


@ratelimit(group="api", key="ip", rate=RATE)
def api(request):
    return HttpResponse(get_usage(request, group="api", key="ip", rate=RATE)["count"])


urlpatterns = [path("api", api)]


def get(ip):
    return Client().get("/api", REMOTE_ADDR=ip)


counts = [get("192.0.2.1").content for _ in range(10)]
assert counts == [b"%d" % count for count in range(1, 11)], counts
assert get("192.0.2.1").status_code == 403

with ThreadPoolExecutor(8) as pool:
    statuses = sorted(response.status_code for response in pool.map(get, ["192.0.2.2"] * 40))
assert statuses == [200] * 10 + [403] * 30, statuses
