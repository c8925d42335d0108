"""A node that is down, frozen, or refuses the client."""

from collections.abc import Callable
from pathlib import Path

import pytest
from support import Node, free_port, run_python, wait_for

from tollgate_limiter import Limiter, RateLimitExceeded, RefusedError, UnavailableError

MakeLimiter = Callable[..., Limiter]


@pytest.mark.parametrize(("policy", "allowed", "limit"), [("open", True, 0), ("closed", False, 0), ("local", True, 25)])
def test_the_policy_answers(make_limiter: MakeLimiter, dead_url: str, policy: str, allowed: bool, limit: int) -> None:
    limiter = make_limiter(dead_url, on_failure=policy, instances=4)
    decision = limiter.hit("ann", "100/min")
    assert (decision.allowed, decision.limit, decision.source) == (allowed, limit, f"failed_{policy}")
    with pytest.raises(UnavailableError):
        limiter.reset("ann")
    [report] = limiter.node_reports()
    assert report.info is None and report.error


def test_with_no_policy_a_hit_raises(make_limiter: MakeLimiter, dead_url: str) -> None:
    with pytest.raises(UnavailableError):
        make_limiter(dead_url, on_failure="raise").hit("ann", "100/min")


def test_failing_closed_ends_a_wait(make_limiter: MakeLimiter, dead_url: str) -> None:
    with pytest.raises(RateLimitExceeded, match="did not answer"):
        make_limiter(dead_url, on_failure="closed").until_allowed("ann", "100/min")


def test_a_node_that_starts_late_is_found(make_limiter: MakeLimiter) -> None:
    port = free_port()
    limiter = make_limiter(f"redis://127.0.0.1:{port}")
    assert limiter.hit("ann", "100/min").source == "failed_open"
    with Node(port=port):
        wait_for("the node", lambda: limiter.hit("ann", "100/min").source == "store")


def test_a_frozen_node_holds_nobody_up(make_limiter: MakeLimiter, node: Node) -> None:
    connected = make_limiter(node.url, timeout=0.05)
    wait_for("the node", lambda: connected.peek("ann", "100/min").source == "store")
    node.freeze()
    made_meanwhile = make_limiter(node.url, timeout=0.05)
    assert connected.hit("ann", "100/min").source == "failed_open"
    assert made_meanwhile.hit("ann", "100/min").source == "failed_open"
    node.thaw()
    wait_for("the first limiter", lambda: connected.peek("ann", "100/min").source == "store")
    wait_for("the second limiter", lambda: made_meanwhile.peek("ann", "100/min").source == "store")


def test_a_wrong_password_raises_and_stays_secret(make_limiter: MakeLimiter, tmp_path: Path) -> None:
    password_file = tmp_path / "password"
    password_file.write_text("the-right-one\n")
    with Node("--password-file", str(password_file)) as node:
        assert make_limiter(node.url, password_file=password_file).hit("ann", "1/h").source == "store"
        with pytest.raises(RefusedError) as raised:
            make_limiter(node.url.replace("//", "//:a-wrong-one@")).hit("ann", "1/h")
        assert "a-wrong-one" not in str(raised.value)


def test_warnings_go_to_logging(dead_url: str) -> None:
    program = """
        import logging, sys
        from tollgate_limiter import Limiter

        logging.basicConfig(stream=sys.stdout, format="%(name)s %(levelname)s %(message)s")
        Limiter(sys.argv[1]).hit("ann", "1/s")
    """
    assert "tollgate_limiter WARNING the store did not answer" in run_python(program, dead_url)
