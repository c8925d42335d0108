"""Streams, true costs, and the ways in which a request gives up its place."""

import json
from http.client import IncompleteRead

import pytest
from support import PATIENCE, Node, wait_for
from websockets.exceptions import InvalidStatus
from websockets.sync.client import ClientConnection, connect

from tollgate_limiter import Limiter

from .servers import Client

under_asgi = pytest.mark.parametrize("client", ["fastapi", "django-asgi"], indirect=True)
# A place that the middleware holds, and one that a route's limit holds.
for_each_place = pytest.mark.parametrize(("prefix", "rule"), [("", "place"), ("/route", "")], ids=["app", "route"])


def has_free_place(client: Client, prefix: str, rule: str) -> bool:
    return client.call(f"{prefix}/place", rule).status == 200


def tokens_used(client: Client) -> int:
    """This costs 25 itself, which is settled after its headers."""
    return 1000 - client.call("/usage", "tokens").remaining - 10


def counter_of(node: Node, client: Client, name: str) -> int:
    report = Limiter(node.url, timeout=PATIENCE).inspect(f"rl:header.x-client={client.id}")
    return sum(counter.used for counter in report.counters if counter.name == name)


@for_each_place
def test_a_stream_stays_streamed_and_holds_its_place_to_the_end(client: Client, prefix: str, rule: str) -> None:
    connection = client.send(f"{prefix}/stream", rule)
    response = connection.getresponse()
    assert response.headers["x-ratelimit-remaining"] == "0"
    assert response.readline() == b"first\n"
    assert not has_free_place(client, prefix, rule)
    client.resume()
    assert response.read() == b"last\n"
    connection.close()
    wait_for("the place", lambda: has_free_place(client, prefix, rule))


def test_a_place_is_free_by_the_last_byte(client: Client) -> None:
    assert [client.call("/", "place").status for _ in range(10)] == [200] * 10


@for_each_place
def test_a_disconnect_during_a_stream_frees_its_place(client: Client, prefix: str, rule: str) -> None:
    connection = client.send(f"{prefix}/endless", rule)
    response = connection.getresponse()
    assert response.readline() == b"more\n"
    assert not has_free_place(client, prefix, rule)
    connection.close()
    wait_for("the place", lambda: has_free_place(client, prefix, rule))


@under_asgi
@for_each_place
def test_a_disconnect_while_the_handler_sleeps_frees_its_place(client: Client, prefix: str, rule: str) -> None:
    connection = client.send(f"{prefix}/pause", rule)
    client.wait_until_paused()
    assert not has_free_place(client, prefix, rule)
    connection.close()
    wait_for("the place", lambda: has_free_place(client, prefix, rule))


@under_asgi
def test_a_disconnect_in_a_queue_frees_its_place(client: Client, lasting_node: Node) -> None:
    assert client.call("/", "queue").status == 200
    # It is held for ten minutes.
    connection = client.send("/", "queue")
    wait_for("the request to be held", lambda: counter_of(lasting_node, client, "place") == 1)
    assert not has_free_place(client, "", "place")
    connection.close()
    wait_for("the place", lambda: has_free_place(client, "", "place"))


@for_each_place
def test_an_exception_frees_its_place(client: Client, prefix: str, rule: str) -> None:
    assert client.call(f"{prefix}/fail", rule).status == 500
    assert has_free_place(client, prefix, rule)
    with pytest.raises(IncompleteRead):
        client.call(f"{prefix}/broken", rule)
    wait_for("the place", lambda: has_free_place(client, prefix, rule))


def test_an_exception_counts_as_a_500(client: Client) -> None:
    assert client.call("/", "refund").remaining == 9
    assert client.call("/fail", "refund").status == 500
    assert client.call("/", "refund").remaining == 8


def test_a_handler_reports_the_true_cost(client: Client) -> None:
    client.call("/cost", "tokens")
    assert tokens_used(client) == 40


def test_a_rule_that_counts_requests_takes_a_cost_only_by_name(client: Client) -> None:
    client.call("/cost", "many")
    assert client.call("/", "many").remaining == 98
    client.call("/cost?rule=many", "many")
    assert client.call("/", "many").remaining == 57


def test_a_stream_reports_the_true_cost_after_its_last_piece(client: Client) -> None:
    client.resume()
    assert client.call("/stream", "tokens").body == b"first\nlast\n"
    assert tokens_used(client) == 300


def test_a_stream_that_is_cut_short_is_charged_what_it_reported(client: Client, lasting_node: Node) -> None:
    connection = client.send("/endless", "tokens")
    assert connection.getresponse().readline() == b"more\n"
    connection.close()
    wait_for("the true cost", lambda: counter_of(lasting_node, client, "tokens") == 77)


def test_a_rule_reads_the_true_cost_from_a_body_that_it_keeps_readable(client: Client) -> None:
    reply = client.call("/usage", "tokens", headers={"accept-encoding": "br, gzip"})
    assert json.loads(reply.body)["encoding"] == "gzip"
    assert tokens_used(client) == 25


def open_socket(client: Client, path: str, rule: str) -> ClientConnection:
    headers = {"x-client": client.id, "x-rule": rule}
    return connect(f"ws://127.0.0.1:{client.port}{path}", additional_headers=headers, proxy=None, open_timeout=PATIENCE)


@pytest.mark.parametrize("client", ["fastapi"], indirect=True)
@pytest.mark.parametrize(("path", "rule"), [("/socket", "two"), ("/route/socket", "")])
def test_websocket_handshakes_are_limited(client: Client, path: str, rule: str) -> None:
    for remaining in ("1", "0"):
        with open_socket(client, path, rule) as websocket:
            assert websocket.response is not None
            assert websocket.response.headers["x-ratelimit-remaining"] == remaining
    with pytest.raises(InvalidStatus) as refused:
        open_socket(client, path, rule)
    assert refused.value.response.status_code == 429
    assert refused.value.response.headers["content-type"] == "application/problem+json"


@pytest.mark.parametrize("client", ["fastapi"], indirect=True)
def test_a_websocket_holds_its_place_until_it_closes(client: Client) -> None:
    with open_socket(client, "/socket", "place") as websocket:
        for number in range(50):
            websocket.send(str(number) * 10_000)
            assert websocket.recv(PATIENCE) == str(number) * 10_000
        assert not has_free_place(client, "", "place")
    wait_for("the place", lambda: has_free_place(client, "", "place"))
