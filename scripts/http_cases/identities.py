"""Who a request is counted under. Every limit is 1, so a second request from the same caller is denied."""

import gzip
import json

from .caller import Caller, denied

SOURCES = {
    "header": "header:x-api-key",
    "query": "query:user",
    "cookie": "cookie:session",
    "param": "param:id",
    "json": "json:/user/id",
    "form": "lowercase:form:email",
    "ip": "ip",
}
RULES = 'max_body = "128KiB"\n' + "".join(
    f'[[rules]]\nname = "{name}"\npaths = ["/{name}/{{id}}"]\nby = ["{source}"]\nlimits = ["1/h log"]\n'
    for name, source in SOURCES.items()
)
MAX_BODY = 128 * 1024
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
CHUNKED = {"Transfer-Encoding": "chunked"}


def user(name: str, size: int = 0) -> bytes:
    """A JSON body, with spaces in front of it to make up a size."""
    return json.dumps({"user": {"id": name}}).encode().rjust(size)


def case_header(caller: Caller) -> None:
    caller.spend("GET /header/1", {"X-Api-Key": "ann"})
    caller.spend("GET /header/1", {"X-Api-Key": "Ann"})
    caller.expect(429, denied(1), "GET /header/1", {"x-API-key": "ann"})


def case_a_missing_source_counts_by_address(caller: Caller) -> None:
    caller.spend("GET /header/1")
    caller.expect(429, denied(1), "GET /header/1")


def case_query(caller: Caller) -> None:
    caller.spend("GET /query/1?user=ann+b")
    caller.expect(429, denied(1), "GET /query/1?page=2&user=%61nn%20b")
    caller.spend("GET /query/1?user=bob")
    caller.expect(429, denied(1), "GET /query/1?user=fresh&user=bob")


def case_cookie(caller: Caller) -> None:
    caller.spend("GET /cookie/1", {"Cookie": "session=ann"})
    caller.spend("GET /cookie/1", {"Cookie": "other=ann; session=bob"})
    caller.expect(429, denied(1), "GET /cookie/1", {"Cookie": "theme=dark; session=ann"})


def case_path_parameter(caller: Caller) -> None:
    caller.spend("GET /param/ann")
    caller.spend("GET /param/%C3%A9")
    caller.expect(429, denied(1), "GET /param/%61nn")


def case_json_body(caller: Caller) -> None:
    caller.spend("POST /json/1", JSON, user("ann"))
    caller.spend("POST /json/1", JSON | CHUNKED, user("bob"))
    caller.expect(429, denied(1), "POST /json/1", JSON | CHUNKED, user("ann"))
    caller.expect(429, denied(1), "POST /json/1", {"Content-Type": "text/plain"}, user("bob"))


def case_form_body(caller: Caller) -> None:
    caller.spend("POST /form/1", FORM, b"password=x&email=Ann%40example.com")
    part = b'--b\r\nContent-Disposition: form-data; name="email"\r\n\r\n%s\r\n--b--\r\n'
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    caller.expect(429, denied(1), "POST /form/1", multipart, part % b"ann@example.com")
    caller.spend("POST /form/1", multipart, part % b"bob@example.com")


def case_bodies_that_could_hide_a_field(caller: Caller) -> None:
    caller.spend("POST /json/1", JSON, user("largest", MAX_BODY))
    caller.expect(413, {}, "POST /json/1", JSON, user("too large", MAX_BODY + 1))
    caller.expect(413, {}, "POST /json/1", JSON | CHUNKED, user("too large", MAX_BODY + 1))
    caller.expect(415, {}, "POST /json/1", JSON | {"Content-Encoding": "gzip"}, gzip.compress(user("zipped")))
    # No rule needs this body, so it may be larger.
    caller.spend("POST /header/1", JSON | {"X-Api-Key": "uploader"}, user("any", 4 * MAX_BODY))


def case_huge_identities(caller: Caller) -> None:
    """gunicorn allows a header of 8 KB."""
    caller.spend("GET /header/1", {"X-Api-Key": "k" * 8000 + "a"})
    caller.spend("GET /header/1", {"X-Api-Key": "k" * 8000 + "b"})
    caller.expect(429, denied(1), "GET /header/1", {"X-Api-Key": "k" * 8000 + "a"})
    caller.spend("POST /json/1", JSON, user("k" * 100_000 + "a"))
    caller.spend("POST /json/1", JSON, user("k" * 100_000 + "b"))
    caller.expect(429, denied(1), "POST /json/1", JSON, user("k" * 100_000 + "a"))


def case_identities_that_are_not_ascii(caller: Caller) -> None:
    keys = [b"\xff\xfe", b"\xff\xfd", "é".encode(), "é".encode("latin-1"), "à".encode()]
    for key in keys:
        caller.spend("GET /header/1", {"X-Api-Key": key})
    for key in keys:
        caller.expect(429, denied(1), "GET /header/1", {"X-Api-Key": key})
    caller.spend("GET /query/1?user=%FF%00")
    caller.spend("GET /query/1?user=%FE%00")
    caller.expect(429, denied(1), "GET /query/1?user=%ff%00")


def case_forwarding_headers_of_an_untrusted_peer(caller: Caller) -> None:
    caller.spend("GET /ip/1", {"X-Forwarded-For": "192.0.2.1"})
    caller.expect(429, denied(1), "GET /ip/1", {"X-Forwarded-For": "192.0.2.2", "Forwarded": "for=192.0.2.3"})
