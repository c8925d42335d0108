"""A gateway that would reserve, on a node that cannot."""

from contextlib import ExitStack

from checks.streams import get, proxy, start_chat
from harness import servers

RULES = """
rules = [
  { name = "tokens", limits = ["60000/h log"], cost = 1000, cost_from = ["json:/usage/total_tokens"] },
  { name = "errors", limits = ["60000/h log"], refund_on_status = ["2xx"] },
]
"""
RELEASED_RULES = """
rules = [
  { name = "tokens", limits = ["100/h log"], cost = 10, cost_header = "x-cost" },
  { name = "queue", by = [], limits = ["100/s leaky burst 10"] },
  { name = "refunded", by = ["header:x-team"], limits = ["1/h log"], refund_on_status = ["2xx"] },
]
"""
WITH_PLACES = 'rules = [{ name = "chat", limits = ["5 concurrent"] }, { name = "api", limits = ["2/h log"] }]'


def check_a_released_rules_file_is_served_on_a_released_node(release: str) -> None:
    # A rule that fails closed would give 503 if any call were taken for a failure.
    rules = f'on_failure = "closed"\n{RELEASED_RULES}'
    with servers.node(build=release) as node, proxy(node, rules) as gateway:
        responses = [get(gateway, f"/cost/{cost}") for cost in [40, 5, 50, 1]]
        assert [response.status for response in responses] == [200, 200, 200, 429]
        assert node.call("RL.PEEK", "rl:ip=127.0.0.1", "log", 100, "1h", "AS", "tokens")[2] == 5
        assert "ERROR" not in gateway.output()


def check_a_gateway_corrects_costs_on_a_released_node(release: str) -> None:
    requests = 30
    with servers.node(build=release) as node, proxy(node, RULES) as gateway, ExitStack() as stack:
        for _ in range(requests):
            start_chat(stack, gateway, stream=False).read()
        # Each has a hit and a refund, and only a few have tried to reserve first.
        assert int(node.info("total_commands_processed")) < 2.7 * requests
        for rule, used in [("tokens", 42 * requests), ("errors", 0)]:
            assert node.call("RL.PEEK", "rl:ip=127.0.0.1", "log", 60000, "1h", "AS", rule)[2] == 60000 - used


def check_places_on_a_released_node_ask_for_an_upgrade_and_leave_other_limits_on(release: str) -> None:
    with servers.node(build=release) as node, proxy(node, WITH_PLACES) as gateway, ExitStack() as stack:
        assert [start_chat(stack, gateway, stream=False).status for _ in range(3)] == [200, 200, 429]
        assert any("ERROR" in line and "must be upgraded" in line for line in gateway.output().splitlines())
