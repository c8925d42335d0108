"""Reservations, with a block and by id."""

import time
from collections.abc import Callable

import pytest
from support import PATIENCE, Node, wait_for

from tollgate_limiter import Limit, Limiter, RateLimitExceeded, UnavailableError

PLACE = "1 concurrent"
TOKENS = Limit("1000/h log")
ESTIMATE: list[str | Limit] = [PLACE, TOKENS.with_units(400)]


def remaining(limiter: Limiter) -> list[int]:
    """The free places, and the tokens left."""
    return [status.remaining for status in limiter.peek_all("org", [PLACE, TOKENS]).limits]


def test_a_block_holds_its_place_until_it_ends(limiter: Limiter) -> None:
    with limiter.reserve("org", ESTIMATE) as reservation:
        assert reservation.allowed and reservation.renew()
        assert [status.remaining for status in reservation.decision.limits] == remaining(limiter) == [0, 600]
    assert remaining(limiter) == [1, 600]
    assert not reservation.renew() and not reservation.settle()


def test_a_denied_block_does_not_run(limiter: Limiter) -> None:
    with limiter.reserve("org", PLACE):
        denied = limiter.reserve("org", PLACE)
        assert not denied.allowed
        with pytest.raises(RateLimitExceeded) as raised, denied:
            pytest.fail("the block ran")
        assert raised.value.decision == denied.decision
        with pytest.raises(RateLimitExceeded):
            limiter.until_reserved("org", PLACE, timeout=0.02)


def test_a_settlement_gives_the_true_cost(limiter: Limiter) -> None:
    with limiter.reserve("org", ESTIMATE) as reservation:
        assert reservation.settle(TOKENS.with_units(50))
    assert remaining(limiter) == [1, 950]
    with limiter.reserve("org", TOKENS, cost=500) as reservation:
        assert reservation.settle(cost=20)
    assert remaining(limiter) == [1, 930]
    with limiter.reserve("org", ESTIMATE) as reservation:
        assert reservation.cancel()
    assert remaining(limiter) == [1, 930]


def test_a_cost_that_no_limit_would_take_is_refused(limiter: Limiter) -> None:
    with limiter.reserve("org", ESTIMATE) as reservation:
        with pytest.raises(ValueError, match="units"):
            reservation.settle(cost=50)
        assert reservation.settle(TOKENS, cost=50)
    assert remaining(limiter) == [1, 950]


@pytest.mark.parametrize(("cancel_on_error", "tokens_left"), [(False, 600), (True, 1000)])
def test_an_exception_frees_the_place(limiter: Limiter, cancel_on_error: bool, tokens_left: int) -> None:
    with pytest.raises(KeyError), limiter.reserve("org", ESTIMATE, cancel_on_error=cancel_on_error):
        raise KeyError
    assert remaining(limiter) == [1, tokens_left]


def test_a_forgotten_reservation_is_settled(limiter: Limiter) -> None:
    assert limiter.reserve("org", ESTIMATE).allowed
    wait_for("the place", lambda: remaining(limiter) == [1, 600])


def test_a_block_sleeps_out_its_hold(limiter: Limiter) -> None:
    limiter.hit("org", "1/50ms leaky burst 5")
    reservation = limiter.reserve("org", "1/50ms leaky burst 5")
    reserved_at = time.monotonic()
    with reservation:
        assert time.monotonic() - reserved_at >= reservation.decision.hold - 0.002


def test_any_process_can_end_a_reservation_by_its_id(limiter: Limiter) -> None:
    assert limiter.hit("org", ESTIMATE, id="job-17", keep=600)
    assert limiter.hit("org", ESTIMATE, id="job-17")
    assert limiter.inspect("org").reservations == 1
    assert limiter.renew("org", "job-17", 900)
    assert limiter.settle("org", "job-17", TOKENS, cost=30) and not limiter.settle("org", "job-17")
    assert remaining(limiter) == [1, 970]

    for given_id in [None, "job-18", b"\xff"]:
        reservation = limiter.reserve("org", ESTIMATE, id=given_id)
        assert limiter.cancel("org", reservation.id)
        assert not reservation.renew()
    assert remaining(limiter) == [1, 970]


def test_a_reservation_renews_itself(empty_node: Node) -> None:
    limiter = Limiter(empty_node.url, timeout=PATIENCE)
    lease = "1/3s concurrent"
    with limiter.reserve("org", lease):
        first_lapse = time.monotonic() + 3
        wait_for("a renewal", lambda: time.monotonic() + limiter.peek("org", lease).reset_after > first_lapse + 0.9)
        assert not limiter.peek("org", lease)


def test_an_outage_does_not_fail_a_block_or_lose_its_place(make_limiter: Callable[..., Limiter], node: Node) -> None:
    limiter = make_limiter(node.url, timeout=0.1, on_failure="closed")
    reservations = []

    def reserve() -> bool:
        reservations.append(limiter.reserve("org", "1/h concurrent"))
        return reservations[-1].allowed

    # On a busy machine, the first tries may miss so short a deadline.
    wait_for("a reservation", reserve)
    with reservations[-1] as reservation:
        node.freeze()
        with pytest.raises(UnavailableError):
            reservation.renew()
    node.thaw()
    wait_for("the place", lambda: limiter.peek("org", PLACE).allowed)
