from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import re_path

from common import RULES, STORE, Reply

settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["tollgate_limiter.django.RateLimitMiddleware"],
    TOLLGATE={"rules": RULES, "store": STORE},
)


def answer(request: HttpRequest) -> HttpResponseBase:
    reply = Reply(request.headers.get("x-reply"))
    if reply.pieces:
        return StreamingHttpResponse(reply.stream(), status=reply.status, headers=reply.headers)
    return HttpResponse(request.body, status=reply.status, headers=reply.headers)


urlpatterns = [re_path("", answer)]
app = get_wsgi_application()
