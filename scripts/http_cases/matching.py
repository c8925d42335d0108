"""Which rule applies to a request, and with which limit."""

import json

from harness import web

from .caller import Caller, allowed, denied

RULES = """
client = ["header:x-api-key", "ip"]

[clients]
gold = "pro"
staff = "unlimited"
ann = { tier = "pro", account = "acme" }
bob = { tier = "pro", account = "acme" }

[[exempt]]
paths = ["/plain/health"]

[[deny]]
clients = ["thief"]

[[rules]]
name = "plain"
paths = ["/plain/**"]
limits = ["2/h log"]
tiers.pro = ["5/h log"]
tiers.unlimited = []

[[rules]]
name = "writes"
methods = ["POST", "DELETE"]
paths = ["/items"]
limits = ["2/h log"]

[[rules]]
name = "reads"
methods = ["GET"]
paths = ["/items"]
limits = ["3/h log"]

[[rules]]
name = "login"
paths = ["/account/login"]
limits = ["100/h log"]

[[rules]]
name = "host"
hosts = ["*.example.com"]
limits = ["7/h log"]

[[rules]]
name = "shadow"
paths = ["/shadow"]
limits = ["1/h log"]
shadow = true
"""


def key(name: str) -> dict[str, str]:
    return {"X-Api-Key": name}


def case_allow_and_deny(caller: Caller) -> None:
    caller.expect(200, allowed(2, 1), "GET /plain", key("first"))
    caller.expect(200, allowed(2, 0), "POST /plain?page=2", key("first"), b"a body")
    denial = caller.expect(429, denied(2), "GET /plain", key("first"))
    assert denial.headers["content-type"] == "application/problem+json"
    assert json.loads(denial.body)["status"] == 429
    caller.expect(200, allowed(2, 1), "GET /plain", key("second"))
    caller.expect(200, {}, "GET /no-rule", key("first"))


def case_tiers_and_accounts(caller: Caller) -> None:
    caller.expect(200, allowed(5, 4), "GET /plain", key("gold"))
    caller.expect(200, {}, "GET /plain", key("staff"))
    caller.expect(200, allowed(5, 4), "GET /plain", key("ann"))
    caller.expect(200, allowed(5, 3), "GET /plain", key("bob"))


def case_methods(caller: Caller) -> None:
    caller.expect(200, allowed(2, 1), "POST /items")
    caller.expect(200, allowed(2, 0), "DELETE /items")
    caller.expect(429, denied(2), "POST /items", body=b"never read")
    caller.expect(200, {}, "PUT /items")
    caller.expect(200, allowed(3, 2), "GET /items")
    caller.expect(200, allowed(3, 1), "HEAD /items")
    caller.expect(200, allowed(3, 0), "GET /items")
    caller.expect(429, denied(3), "HEAD /items")


def case_odd_paths(caller: Caller) -> None:
    spellings = [
        "/account/login/",
        "/Account/LOGIN",
        "/account//login",
        "//account/login",
        "//host/account/login",
        "/account/%6Cogin",
        "/account%2Flogin",
        "/account/./login",
        "/other/../account/login",
        "/other/%2e%2e/account/login",
        "/account/login;session=1",
        "/account\\login",
        "/account/login?next=/other",
    ]
    for used, target in enumerate(spellings, 1):
        caller.expect(200, allowed(100, 100 - used), f"GET {target}")
    # The first two would match if a path were decoded twice, or before its query was cut off.
    for target in ["/account/%256Cogin", "/account/login%3Fnext", "/account/logins", "/other?/account/login"]:
        caller.expect(200, {}, f"GET {target}")
    caller.expect(414, {}, f"GET /{'a/' * 300}../login")


def case_a_whole_url_as_the_target(caller: Caller) -> None:
    """FastAPI finds no route for it, so only the count is checked."""
    response = web.request(caller.port, "http://localhost/account/login", key("whole URL"))
    assert response.headers["x-ratelimit-remaining"] == "99", response


def case_hosts(caller: Caller) -> None:
    caller.expect(200, allowed(7, 6), "GET /any", {"Host": "API.example.com:8080"})
    caller.expect(200, {}, "GET /any", {"Host": "example.org", "X-Forwarded-Host": "api.example.com"})


def case_exempt_and_deny(caller: Caller) -> None:
    caller.expect(200, {}, "GET /plain/health", key("probe"))
    caller.expect(200, allowed(2, 1), "GET /plain/health/../data", key("probe"))
    caller.expect(403, {}, "GET /plain", key("thief"))
    caller.expect(403, {}, "GET /plain/health", key("thief"))


def case_shadow(caller: Caller) -> None:
    caller.expect(200, {}, "GET /shadow")
    caller.expect(200, {}, "GET /shadow")
