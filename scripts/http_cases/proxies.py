"""Requests that come through a trusted proxy."""

from .caller import Caller, allowed, denied

RULES = """
trusted_proxies = ["127.0.0.1", "10.0.0.0/8"]
tier_header = "x-tier"

[networks]
"203.0.113.0/24" = "pro"

[[deny]]
networks = ["198.51.100.0/24"]

[[rules]]
name = "address"
paths = ["/address"]
limits = ["1/h log"]
tiers.pro = ["5/h log"]
"""


def forwarded(*lines: str) -> dict[str, list[str]]:
    return {"X-Forwarded-For": list(lines)}


def case_the_nearest_untrusted_hop_is_the_caller(caller: Caller) -> None:
    caller.spend("GET /address", forwarded("192.0.2.1"))
    caller.spend("GET /address", forwarded("192.0.2.1, 192.0.2.2"))
    caller.expect(429, denied(1), "GET /address", forwarded("192.0.2.99, 192.0.2.1, 10.1.2.3"))
    caller.expect(429, denied(1), "GET /address", forwarded("192.0.2.99", "192.0.2.2:5000"))


def case_an_ipv6_network_is_one_caller(caller: Caller) -> None:
    caller.spend("GET /address", forwarded("2001:db8::1"))
    caller.spend("GET /address", forwarded("2001:db8:0:1::1"))
    caller.expect(429, denied(1), "GET /address", forwarded("2001:db8::2"))


def case_with_no_address_the_peer_counts(caller: Caller) -> None:
    caller.spend("GET /address", forwarded("unknown"))
    caller.expect(429, denied(1), "GET /address")


def case_networks_and_the_tier_header(caller: Caller) -> None:
    caller.expect(200, allowed(5, 4), "GET /address", forwarded("203.0.113.7"))
    caller.expect(200, allowed(5, 4), "GET /address", {"X-Forwarded-For": "192.0.2.50", "X-Tier": "pro"})
    caller.expect(403, {}, "GET /address", forwarded("198.51.100.7"))
