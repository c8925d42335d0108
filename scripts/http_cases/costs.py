"""What a request costs, before and after its response."""

from harness import web

from .caller import Caller, allowed, denied, reply

RULES = """
client = ["header:x-api-key"]

[[rules]]
name = "fixed"
paths = ["/fixed/**"]
limits = ["10/h log"]
cost = 2
costs = [{ paths = ["/fixed/export"], cost = 7 }, { paths = ["/fixed/everything"], cost = 11 }]

[[rules]]
name = "header"
paths = ["/header"]
limits = ["100/h log"]
cost = 10
cost_header = "x-cost"
refund_on_status = [404, "5xx"]

[[rules]]
name = "tokens"
paths = ["/tokens"]
limits = ["1000/h log"]
cost = 100
estimate_from = "json:/max_tokens"
cost_from = ["json:/usage/input", "json:/usage/output"]
"""


def case_costs_in_the_file(caller: Caller) -> None:
    caller.expect(200, allowed(10, 8), "GET /fixed/item")
    caller.expect(200, allowed(10, 1), "GET /fixed/export")
    caller.expect(429, denied(10), "GET /fixed/item")
    # Waiting cannot help, so there is no Retry-After.
    caller.expect(429, allowed(10, 0, reset=0), "GET /fixed/everything", {"X-Api-Key": "greedy"})


def case_cost_from_a_header(caller: Caller) -> None:
    key = {"X-Api-Key": "header"}
    caller.expect(200, allowed(100, 97), "GET /header", key | reply(headers={"x-cost": "3"}))
    caller.expect(200, allowed(100, 57), "GET /header", key | reply(headers={"x-cost": "39.5"}))
    caller.expect(200, allowed(100, 47), "GET /header", key | reply(headers={"x-cost": "unreadable"}))
    caller.expect(200, allowed(100, 0), "GET /header", key | reply(headers={"x-cost": "500"}))
    caller.expect(429, denied(100), "GET /header", key)


def case_refund_on_status(caller: Caller) -> None:
    key = {"X-Api-Key": "refund"}
    caller.expect(400, allowed(100, 90), "GET /header", key | reply(status=400))
    caller.expect(404, allowed(100, 90), "GET /header", key | reply(status=404))
    caller.expect(502, allowed(100, 90), "GET /header", key | reply(status=502, headers={"x-cost": "50"}))
    caller.expect(200, allowed(100, 80), "GET /header", key)


def case_cost_from_a_whole_json_body(caller: Caller) -> None:
    """The application echoes the body, so one document has both the estimate and the true cost."""
    headers = {"X-Api-Key": "whole", "Content-Type": "application/json"}
    body = b'{"max_tokens": 600, "usage": {"input": 30, "output": 12}}'
    caller.expect(200, allowed(1000, 400), "POST /tokens", headers, body)
    caller.expect(200, allowed(1000, 858), "POST /tokens", headers, b"{}")
    caller.expect(200, allowed(1000, 758), "POST /tokens", headers, b"{}")


def case_a_body_that_head_never_sends_has_no_cost_to_read(caller: Caller) -> None:
    key = {"X-Api-Key": "head"}
    unsent = reply(headers={"content-type": "application/json"}, pieces=['{"usage": {"input": 1, "output": 1}}'])
    caller.expect(200, allowed(1000, 900), "HEAD /tokens", key | unsent)
    caller.expect(200, allowed(1000, 800), "POST /tokens", key, b"{}")


def case_cost_from_streams(caller: Caller) -> None:
    streams = {
        "application/json": ['{"text": "hi", "usage": {"inp', 'ut": 200, "output": 5', "0}}"],
        "application/x-ndjson": ['{"usage": {"input": 200, "output": 1}}\n', '{"usage": {"output": 50}}\n'],
        "text/event-stream": ['data: {"usage": null}\n\nda', 'ta: {"usage": {"input": 200, "output": 50}}\n\n'],
    }
    for media_type, pieces in streams.items():
        key = {"X-Api-Key": media_type}
        streamed = reply(headers={"content-type": media_type}, pieces=pieces, pause_ms=5)
        response = caller.expect(200, allowed(1000, 900), "GET /tokens", key | streamed)
        assert response.body.decode() == "".join(pieces)
        caller.expect(200, allowed(1000, 650), "GET /tokens", key)


def case_an_event_stream_is_settled_before_its_done(caller: Caller) -> None:
    """The stream stays open, so its events come only if nothing buffers them."""
    key = {"X-Api-Key": "done"}
    events = ['data: {"usage": {"input": 7, "output": 3}}\n\n', "data: [DONE]\n\n"]
    streamed = reply(headers={"content-type": "text/event-stream"}, pieces=events + ["\n"] * 900, pause_ms=50)
    with web.begin(caller.port, "/tokens", key | streamed) as response:
        assert response.read(len("".join(events))).decode() == "".join(events)
        caller.expect(200, allowed(1000, 890), "GET /tokens", key)
