"""Requests in flight, queues and bans."""

from harness import servers, web

from .caller import HOUR, Caller, allowed, denied, reply

RULES = """
client = ["header:x-api-key"]

[[rules]]
name = "flight"
paths = ["/flight"]
limits = ["1 concurrent"]

[[rules]]
name = "queue"
paths = ["/queue"]
limits = ["5/s leaky burst 10"]
max_wait = "500ms"

[[rules]]
name = "ban"
paths = ["/ban"]
limits = ["1/h log"]
ban = { after = 2, within = "10m", for = "24h" }
"""
LEASE = 30


def case_a_place_is_free_when_its_response_has_ended(caller: Caller) -> None:
    key = {"X-Api-Key": "in turn"}
    caller.expect(200, allowed(1, 0, LEASE), "POST /flight", key, b"whole")
    caller.expect(200, allowed(1, 0, LEASE), "GET /flight", key | reply(pieces=["in ", "pieces"]))
    caller.expect(204, allowed(1, 0, LEASE), "GET /flight", key | reply(status=204))
    caller.expect(200, allowed(1, 0, LEASE), "HEAD /flight", key | reply(pieces=["never sent"]))
    caller.expect(500, allowed(1, 0, LEASE), "GET /flight", key | reply(status=500))
    caller.expect(200, allowed(1, 0, LEASE), "GET /flight", key)


def case_a_stream_holds_its_place_until_its_caller_leaves(caller: Caller) -> None:
    key = {"X-Api-Key": "stream"}
    with web.begin(caller.port, "/flight", key | reply(pieces=["."] * 900, pause_ms=50)) as response:
        assert (response.status, response.read(1)) == (200, b".")
        caller.expect(429, denied(1, retry_after=1, reset=1), "GET /flight", key)
        caller.expect(200, allowed(1, 0, LEASE), "GET /flight", {"X-Api-Key": "another"})
    servers.wait_for("the place to be freed", lambda: web.request(caller.port, "/flight", key).status == 200)


def case_queue(caller: Caller) -> None:
    caller.expect(200, allowed(10, 9, reset=0.2), "GET /queue")
    assert caller.expect(200, allowed(10, 8, reset=0.4), "GET /queue").seconds >= 0.19
    assert caller.expect(200, allowed(10, 7, reset=0.6), "GET /queue").seconds >= 0.39
    caller.expect(429, denied(10, retry_after=1, reset=0.6), "GET /queue")


def case_ban(caller: Caller) -> None:
    caller.spend("GET /ban")
    caller.expect(429, denied(1), "GET /ban")
    caller.expect(429, denied(1, retry_after=24 * HOUR, reset=24 * HOUR), "GET /ban")
    caller.expect(200, {}, "GET /other")
