"""Custom bodies, CORS, and the other families of limit headers."""

from .caller import HOUR, Caller, allowed, denied, reply

RULES = """
client = ["header:x-api-key"]
ietf_headers = true

[response]
cors = ["https://app.example.com"]
body = '{"error": "{rule}", "limit": {limit}, "retry_after": {retry_after}}'

[[rules]]
name = "api"
paths = ["/api/**"]
limits = ["2/h log"]

[[rules]]
name = "tokens"
paths = ["/api/chat"]
limits = ["100/h log"]
cost = 10
header_suffix = "tokens"

[[rules]]
name = "page"
paths = ["/page"]
limits = ["0/h log"]
response = { body = "<p>Désolé: {retry_after}</p>", content_type = "text/html; charset=utf-8" }
"""
ORIGIN = "https://app.example.com"
VARY = {"vary": "Origin"}


def api(remaining: int) -> dict[str, object]:
    """The headers of the rule named api."""
    ietf = {"ratelimit-policy": f'"api";q=2;w={HOUR}', "ratelimit": f'"api";r={remaining};t={HOUR}'}
    return allowed(2, remaining) | ietf


def case_ietf_headers_and_a_custom_body(caller: Caller) -> None:
    key = {"X-Api-Key": "body"}
    caller.expect(200, api(1), "GET /api", key)
    caller.expect(200, api(0), "GET /api", key)
    denial = caller.expect(429, api(0) | denied(2) | VARY, "GET /api", key)
    assert denial.headers["content-type"] == "application/json"
    assert denial.body == b'{"error": "api", "limit": 2, "retry_after": 3600}'


def case_a_rules_own_body(caller: Caller) -> None:
    ietf = {"ratelimit-policy": f'"page";q=0;w={HOUR}', "ratelimit": '"page";r=0;t=0'}
    denial = caller.expect(429, allowed(0, 0, reset=0) | ietf | VARY, "GET /page")
    assert denial.headers["content-type"] == "text/html; charset=utf-8"
    assert denial.body.decode() == "<p>Désolé: never</p>"


def case_suffixed_headers(caller: Caller) -> None:
    expected = api(1) | allowed(100, 90, suffix="-tokens")
    caller.expect(200, expected, "GET /api/chat", {"X-Api-Key": "suffix"})


def case_the_applications_own_limit_headers(caller: Caller) -> None:
    own = {"x-ratelimit-limit": "50", "x-ratelimit-remaining": "0"}
    ietf = {name: value for name, value in api(1).items() if name.startswith("ratelimit")}
    caller.expect(200, ietf | own, "GET /api", {"X-Api-Key": "stricter"} | reply(headers=own))
    own["x-ratelimit-remaining"] = "49"
    caller.expect(200, api(1), "GET /api", {"X-Api-Key": "looser"} | reply(headers=own))


def case_cors(caller: Caller) -> None:
    page = {"X-Api-Key": "page", "Origin": ORIGIN}
    preflight = page | {"Access-Control-Request-Method": "POST"}
    names = "Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset"
    caller.expect(200, VARY | {"access-control-expose-headers": names}, "OPTIONS /api", preflight)

    names += ", ratelimit-policy, ratelimit"
    caller.expect(200, api(1) | VARY | {"access-control-expose-headers": names}, "GET /api", page)
    own = {"vary": "Accept", "access-control-expose-headers": "ETag"}
    joined = {"vary": "Accept, Origin", "access-control-expose-headers": f"ETag, {names}"}
    caller.expect(200, api(0) | joined, "GET /api", page | reply(headers=own))

    access = {
        "access-control-allow-origin": ORIGIN,
        "access-control-allow-credentials": "true",
        "access-control-expose-headers": names,
    }
    caller.expect(429, api(0) | denied(2) | VARY | access, "GET /api", page)


def case_cors_for_another_origin(caller: Caller) -> None:
    page = {"X-Api-Key": "stranger", "Origin": "https://other.example.com"}
    caller.expect(200, api(1), "OPTIONS /api", page | {"Access-Control-Request-Method": "POST"})
    caller.expect(200, api(0), "GET /api", page)
    caller.expect(429, api(0) | denied(2) | VARY, "GET /api", page)
