"""Sends a case's requests to one front end, and checks each response."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness import web

# A response must have exactly the expected headers that start with these.
PREFIXES = ("x-ratelimit-", "ratelimit", "retry-after", "access-control-", "vary")
HOUR = 3600

Expected = Mapping[str, object]


def allowed(limit: int, remaining: int, reset: float = HOUR, suffix: str = "") -> dict[str, object]:
    """The headers of an allowed request. `reset` is in seconds from now."""
    return {
        f"x-ratelimit-limit{suffix}": limit,
        f"x-ratelimit-remaining{suffix}": remaining,
        f"x-ratelimit-reset{suffix}": reset,
    }


def denied(limit: int, retry_after: int = HOUR, reset: float = HOUR) -> dict[str, object]:
    return allowed(limit, 0, reset) | {"retry-after": retry_after}


def reply(**fields: object) -> dict[str, str]:
    """The request header that tells the application how to answer. tests/packages/README.md has the fields."""
    return {"X-Reply": json.dumps(fields)}


@dataclass
class Caller:
    port: int
    # The limiter's own answers, to compare between front ends: target, media type and body.
    own_answers: list[tuple[str, str, bytes]] = field(default_factory=list)

    def expect(
        self,
        status: int,
        expected: Expected,
        line: str,
        headers: web.Headers | None = None,
        body: bytes | None = None,
    ) -> web.Response:
        """Sends a request, whose line is a method and a target."""
        method, target = line.split(" ")
        headers = headers or {}
        sent_at = time.time()
        response = web.request(self.port, target, headers, method, body)
        context = f"{line[:200]} got {response.status} {response.headers} {response.body[:200]!r}"
        assert response.status == status, f"expected {status}, but {context}"

        found = {name: value for name, value in response.headers.items() if name.startswith(PREFIXES)}
        assert found.keys() == expected.keys(), f"expected {expected}, but {context}"
        for name, value in expected.items():
            if name.startswith("x-ratelimit-reset") and isinstance(value, int | float):
                matches = math.floor(sent_at + value) <= int(found[name]) <= math.ceil(time.time() + value)
            else:
                matches = found[name] == str(value)
            assert matches, f"expected {name}: {value}, but {context}"

        is_from_application = "x-worker" in response.headers
        assert is_from_application == (status == 200 or "X-Reply" in headers), context
        if not is_from_application:
            assert response.headers.get("cache-control") == "no-store", context
            self.own_answers.append((line[:200], response.headers["content-type"], response.body))
        elif "X-Reply" not in headers:
            assert response.body == (body or b""), f"the application got another body: {context}"
        return response

    def spend(self, line: str, headers: web.Headers | None = None, body: bytes | None = None) -> None:
        """Expects a request to take the whole of a fresh limit of 1 an hour."""
        self.expect(200, allowed(1, 0), line, headers, body)
