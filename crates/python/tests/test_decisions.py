"""Each call of both limiters, in the process and on a node."""

import pickle
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta

import pytest
from support import Node, wait_for

from tollgate_limiter import Ban, Count, Decision, Limit, Limiter, RateLimitExceeded


def test_a_limit_allows_its_count_and_then_says_when_to_retry(limiter: Limiter) -> None:
    first, second, denied = (limiter.hit("ann", "2/h log") for _ in range(3))
    assert (first.allowed, first.limit, first.remaining, first.retry_after, first.source) == (True, 2, 1, None, "store")
    assert second and not denied
    assert denied.retry_after == pytest.approx(3600, abs=60)
    assert denied.reset_after == pytest.approx(3600, abs=60)
    assert limiter.hit("bob", "2/h log")


def test_peek_charge_and_refund(limiter: Limiter) -> None:
    assert limiter.peek("ann", "10/h log").remaining == 10
    assert not limiter.charge("ann", "10/h log", cost=15)
    assert limiter.refund("ann", "10/h log", cost=8).remaining == 3
    assert limiter.hit("ann", "10/h log", cost=3).remaining == 0
    assert limiter.hit("ann", "10/h log", cost=11).retry_after is None


def test_several_limits_are_all_or_nothing(limiter: Limiter) -> None:
    limits: list[str | Limit] = ["5/h log", Limit("100/h log", name="tokens", units=60)]
    assert limiter.hit("ann", limits).limits == ()
    denied = limiter.hit_all("ann", limits)
    assert (denied.allowed, denied.which) == (False, 1)
    statuses = [(status.allowed, status.limit, status.remaining) for status in denied.limits]
    assert statuses == [(True, 5, 4), (False, 100, 40)]
    assert denied.limits[1].retry_after == pytest.approx(3600, abs=60)
    assert [status.remaining for status in limiter.peek_all("ann", tuple(limits)).limits] == [4, 40]


def test_a_hit_can_span_keys(limiter: Limiter) -> None:
    assert limiter.hit("{acme}", ["9/h log", Limit("1/h log", key="{acme}:ann")])
    assert not limiter.hit("{acme}", ["9/h log", Limit("1/h log", key="{acme}:ann")])
    assert limiter.peek("{acme}", "9/h log").remaining == 8


def test_any_str_or_bytes_is_a_key_of_its_own(limiter: Limiter) -> None:
    long = "k" * 100_000
    keys: list[str | bytes] = ["", "\ud800", "\udfff", "?", "\ufffd", b"\xff\r\n\0", "é", long + "a", long + "b"]
    assert all(limiter.hit(key, "1/h log") for key in keys)
    assert not any(limiter.hit(key, "1/h log") for key in keys)
    assert not limiter.hit("é".encode(), "1/h log")


def test_a_leaky_limit_holds_up_to_max_wait(limiter: Limiter) -> None:
    assert limiter.hit("ann", "1/h leaky burst 5").hold == 0
    assert not limiter.hit("ann", "1/h leaky burst 5", max_wait=60)
    assert limiter.hit("ann", "1/h leaky burst 5", max_wait=timedelta(hours=2)).hold == pytest.approx(3600, abs=60)


def test_denials_earn_a_ban(limiter: Limiter) -> None:
    ban = Ban(strikes=2, within=600, duration=timedelta(hours=2))
    assert [limiter.hit("ann", "1/h log", ban=ban).banned for _ in range(3)] == [False, False, True]
    penalty = limiter.inspect("ann").penalty
    assert penalty is not None and penalty.ban == pytest.approx(7200, abs=60)
    assert limiter.unban("ann") and not limiter.unban("ann")
    assert limiter.ban("bob", 90) == 90
    assert limiter.hit("bob", "1/h log").banned


def test_inspect_reset_and_delete(limiter: Limiter) -> None:
    limiter.hit("user:ann", [Limit("5/h log", name="login"), "9/d token"], cost=2)
    counters = {
        (found.name, found.algorithm, found.window, found.used) for found in limiter.inspect("user:ann").counters
    }
    assert counters == {("login", "log", 3600, 2), ("", "token", 86400, 2)}
    assert limiter.reset("user:ann", name="login") == 1
    assert limiter.reset("user:ann") == 1
    for key in ["user:bob", "user:cy", "user:di", "org:7"]:
        limiter.hit(key, "5/h")
    assert limiter.delete("user:di") and not limiter.delete("user:di")
    assert limiter.delete_prefixed("user:") == 2
    assert limiter.inspect("org:7").counters


def test_plain_counters(limiter: Limiter) -> None:
    assert limiter.count("failures") == Count(0, None, "store")
    limiter.increment("failures", 5, expires_in=900)
    assert limiter.increment("failures", -2).value == 3
    assert limiter.count("failures").expires_in == pytest.approx(900, abs=60)
    assert limiter.expire("failures", 7200) and not limiter.expire("missing", 7200)
    assert limiter.count("failures").expires_in == pytest.approx(7200, abs=60)
    with pytest.raises(ValueError, match="wrong kind of value"):
        limiter.hit("failures", "1/s")


def test_a_wait_for_a_turn_ends_allowed_or_raises(limiter: Limiter) -> None:
    assert all(limiter.until_allowed("fast", "1/10ms token") for _ in range(3))
    limiter.hit("slow", "1/h log")
    with pytest.raises(RateLimitExceeded, match="retry after 3[56]"):
        limiter.until_allowed("slow", "1/h log", timeout=600)
    with pytest.raises(RateLimitExceeded, match="more than the whole limit of 1"):
        limiter.until_allowed("slow", "1/h log", cost=2)


def test_synced_hits_reach_the_node_on_a_flush(make_limiter: Callable[..., Limiter], empty_node: Node) -> None:
    limiter = make_limiter(empty_node.url)
    sources = {limiter.hit("all", "100/d log", sync_interval=3600).source for _ in range(20)}
    assert sources == {"store", "synced"}
    limiter.flush()
    assert make_limiter(empty_node.url).peek("all", "100/d log").remaining == 80


def test_a_denial_is_repeated_without_the_node(make_limiter: Callable[..., Limiter], empty_node: Node) -> None:
    limiter = make_limiter(empty_node.url)
    wait_for("a repeated denial", lambda: limiter.hit("ann", "1/h log").source == "recent_denial")


def test_keys_are_spread_over_nodes(make_limiter: Callable[..., Limiter]) -> None:
    with ExitStack() as stack:
        nodes = [stack.enter_context(Node()) for _ in range(2)]
        limiter = make_limiter([node.url for node in nodes])
        assert all(limiter.hit(f"user:{number}", "1/h log") for number in range(100))
        sizes = [int(node.call("DBSIZE")[1:]) for node in nodes]
        assert sum(sizes) == 100 and min(sizes) > 0

        reports = limiter.node_reports()
        assert {report.address for report in reports} == {f"127.0.0.1:{node.port}" for node in nodes}
        assert all("used_memory:" in (report.info or "") and report.error is None for report in reports)


def test_a_denial_can_cross_processes() -> None:
    denial = Limiter().hit_all("ann", "1/h log", cost=2)
    copy = pickle.loads(pickle.dumps(RateLimitExceeded(denial)))
    assert copy.decision == denial != Decision(allowed=False)
    assert repr(denial).startswith("Decision(allowed=False, limit=1, remaining=1, retry_after=None")
