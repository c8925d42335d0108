"""What the rules see of a request, and what its caller gets."""

import json
import socket

import pytest

from .servers import Client, Reply


def body_of(user: str, size: int) -> bytes:
    return json.dumps({"padding": "é" * (size // 2), "user": user}, ensure_ascii=False).encode()


def in_pieces(body: bytes) -> list[bytes]:
    return [body[start : start + 7000] for start in range(0, len(body), 7000)]


def test_a_denial_is_a_problem_with_the_limit_headers(client: Client) -> None:
    first, second, third = (client.call("/", "two") for _ in range(3))
    assert (first.status, first.limit, first.remaining) == (200, 2, 1)
    assert (second.status, second.remaining) == (200, 0)
    assert (third.status, third.limit, third.remaining) == (429, 2, 0)
    assert third.headers.get_all("content-type") == ["application/problem+json"]
    assert 3500 < int(third.headers["retry-after"]) <= 3600
    assert json.loads(third.body)["status"] == 429


def test_a_request_that_no_rule_matches_has_no_limit_headers(client: Client) -> None:
    reply = client.call("/")
    assert (reply.status, reply.limit) == (200, -1)


def test_rules_see_the_path_and_the_query_as_they_were_sent(client: Client) -> None:
    # The application sees /files/a/b, which the rule's pattern would not match.
    assert client.call("/files/a%2Fb?q=x%26y").remaining == 32
    assert client.call("/files/c?q=x%26%79").remaining == 31
    assert client.call("/files/c?q=x&y").remaining == 32
    assert client.call("/files/a/b").limit == -1


@pytest.mark.parametrize("identity", ["\xff\xfe \x80", "k" * 7000])
def test_an_identity_of_any_length_or_bytes_is_limited(client: Client, identity: str) -> None:
    for header in ("x-client", "x-user"):
        headers = {header: identity + client.id}
        assert [client.call("/", "two", headers=headers).status for _ in range(3)] == [200, 200, 429]
        assert client.call("/", "two", headers={header: identity + client.id + "2"}).status == 200


def test_the_application_names_the_caller_and_its_tier(client: Client) -> None:
    user = f"user-{client.id}"
    assert client.call("/", "two", headers={"x-user": user, "x-client": "a"}).remaining == 1
    reply = client.call("/", "two", headers={"x-user": user, "x-client": "b", "x-plan": "pro"})
    assert (reply.limit, reply.remaining) == (7, 5)


def test_a_body_that_a_rule_reads_reaches_the_application_unchanged(client: Client) -> None:
    body = body_of(client.id, 150_000)
    whole = client.call("/echo", "body", body)
    assert (whole.remaining, whole.body) == (1, body)
    chunked = client.call("/echo", "body", in_pieces(body))
    assert (chunked.remaining, chunked.body) == (0, body)
    assert client.call("/echo", "body", body_of(client.id, 0)).status == 429
    assert client.call("/echo", "body", body_of(client.id + "2", 0)).status == 200


def test_a_body_over_the_limit_is_refused(client: Client) -> None:
    body = body_of(client.id, 205_000)
    assert client.call("/echo", "body", body).status == 413
    assert client.call("/echo", "body", in_pieces(body)).status == 413


def test_a_shadow_rule_passes_on_all_of_a_body_over_the_limit(client: Client) -> None:
    body = body_of(client.id, 900_000)
    assert client.call("/echo", "shadow", body).body == body
    assert client.call("/echo", "shadow", in_pieces(body)).body == body


@pytest.mark.parametrize("client", ["flask", "django-wsgi"], indirect=True)
def test_a_body_that_breaks_off_is_refused_and_costs_nothing(client: Client) -> None:
    body = body_of(client.id, 0)
    connection = client.send("/echo", "body", body, {"content-length": str(len(body) + 1)})
    connection.sock.shutdown(socket.SHUT_WR)
    assert Reply(connection.getresponse()).status == 400
    connection.close()
    assert client.call("/echo", "body", body).remaining == 1
