"""A limit on one route, inside the middleware."""

import json
import socket

import pytest
from support import PATIENCE, wait_for

from .servers import Client, Server


@pytest.mark.parametrize("path", ["/route/a", "/route/async"])
def test_a_route_is_denied_as_the_middleware_would_deny_it(client: Client, path: str) -> None:
    assert [client.call(path).remaining for _ in range(2)] == [1, 0]
    by_route = client.call(path)
    by_middleware = [client.call("/", "two") for _ in range(3)][-1]
    assert (by_route.status, by_route.limit, by_route.remaining) == (429, 2, 0)
    assert sorted(map(str.lower, by_route.headers)) == sorted(map(str.lower, by_middleware.headers))
    assert by_route.headers["content-type"] == by_middleware.headers["content-type"]
    assert json.loads(by_route.body).keys() == json.loads(by_middleware.body).keys()


def test_routes_count_apart_unless_they_share_a_name(client: Client) -> None:
    assert [client.call(f"/route/{name}").remaining for name in ("a", "b", "a")] == [1, 1, 0]
    assert [client.call(f"/route/named-{name}").status for name in ("a", "b", "a")] == [200, 200, 429]


def test_a_route_counts_in_the_store_of_its_middleware(servers: dict[str, Server]) -> None:
    first, second = Client(servers["django-wsgi"]), Client(servers["django-asgi"])
    second.id = first.id
    assert [client.call("/route/a").status for client in (first, second, first)] == [200, 200, 429]


def test_the_headers_are_those_of_the_most_constraining_limit(client: Client) -> None:
    replies = [client.call("/route/a", "many") for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert [reply.headers.get_all("x-ratelimit-limit") for reply in replies] == [["2"]] * 3

    client.call("/", "two")
    reply = client.call("/route/cost", "two")
    assert reply.headers.get_all("x-ratelimit-limit") == ["2"]
    assert reply.remaining == 0


def test_a_true_cost_is_charged_to_the_route_and_not_to_a_count_of_requests(client: Client) -> None:
    client.resume()
    client.call("/route/stream", "many")
    wait_for("the stream to end", lambda: client.call("/route/place").status == 200)
    assert client.call("/", "many").remaining == 98
    # This request's own cost is 40, but its headers may be written with its estimate of 10.
    assert client.call("/route/cost").remaining in (660, 690)


def test_a_route_counts_by_a_field_of_a_json_body(client: Client) -> None:
    body = json.dumps({"user": client.id}).encode()
    assert [client.call("/route/json", body=body).body for _ in range(2)] == [body, body]
    assert client.call("/route/json", "shadow", body).status == 429
    other = json.dumps({"user": client.id + "2"}).encode()
    assert client.call("/route/json", "body", other).body == other


def test_a_route_counts_by_a_field_of_a_form_that_is_parsed_already(client: Client) -> None:
    def post(user: str) -> tuple[int, bytes]:
        body = f'--edge\r\nContent-Disposition: form-data; name="user"\r\n\r\n{user}\r\n--edge--\r\n'
        headers = {"content-type": "multipart/form-data; boundary=edge"}
        reply = client.call("/route/form", body=body.encode(), headers=headers)
        return reply.status, reply.body

    headers = {"content-type": "application/x-www-form-urlencoded"}
    assert client.call("/route/form", body=f"user={client.id}".encode(), headers=headers).remaining == 1
    assert post(client.id) == (200, client.id.encode())
    assert post(client.id)[0] == 429
    assert post(client.id + "2")[0] == 200


@pytest.mark.parametrize("client", ["fastapi"], indirect=True)
def test_a_request_does_not_inherit_the_exchange_of_the_one_before(client: Client) -> None:
    # uvicorn starts a pipelined request in the context in which the last response was sent.
    client.resume()
    head = f"HTTP/1.1\r\nhost: app\r\nx-client: {client.id}\r\n"
    with socket.create_connection(("127.0.0.1", client.port), PATIENCE) as connection:
        connection.sendall(f"GET / {head}\r\nGET /route/stream {head}connection: close\r\n\r\n".encode())
        with connection.makefile("rb") as replies:
            assert b"x-ratelimit-limit: 1\r\n" in replies.read()
