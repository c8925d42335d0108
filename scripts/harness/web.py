"""An HTTP client that sends a request exactly as it is given."""

import http.client
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

Headers = Mapping[str, str | bytes | list[str]]


@dataclass
class Response:
    status: int
    # By lower-case name. The values of a repeated header are joined with commas.
    headers: dict[str, str]
    body: bytes
    seconds: float


@contextmanager
def begin(
    port: int, target: str, headers: Headers, method: str = "GET", body: bytes | None = None
) -> Iterator[http.client.HTTPResponse]:
    """A response whose body is still to be read. The end of the block closes its connection."""
    names = {name.lower() for name in headers}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.putrequest(method, target, skip_host="host" in names, skip_accept_encoding=True)
        for name, values in headers.items():
            for value in values if isinstance(values, list) else [values]:
                connection.putheader(name, value)
        chunked = "transfer-encoding" in names
        if body is not None and not chunked:
            connection.putheader("Content-Length", str(len(body)))
        connection.endheaders(body, encode_chunked=chunked)
        with connection.getresponse() as response:
            yield response


def request(port: int, target: str, headers: Headers, method: str = "GET", body: bytes | None = None) -> Response:
    started = time.monotonic()
    with begin(port, target, headers, method, body) as response:
        content = response.read()
        joined = {name.lower(): response.getheader(name, "") for name in response.headers}
        return Response(response.status, joined, content, time.monotonic() - started)
