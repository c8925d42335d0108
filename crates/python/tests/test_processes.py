"""Threads, signals, forks and exits."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, Node, run_python, start_python, wait_for

from tollgate_limiter import Limiter


def test_threads_share_one_exact_count(limiter_url: str | None) -> None:
    limiter = Limiter(limiter_url, timeout=PATIENCE)
    with ThreadPoolExecutor(8) as threads:
        decisions = list(threads.map(lambda number: limiter.hit(f"user:{number % 4}", "200/d log"), range(1000)))
    assert sum(decision.allowed for decision in decisions) == 800


@pytest.fixture(params=["in_process", "on_a_node"])
def limiter_url(request: pytest.FixtureRequest, empty_node: Node) -> str | None:
    return empty_node.url if request.param == "on_a_node" else None


def test_other_threads_run_while_a_call_waits(node: Node) -> None:
    limiter = Limiter(node.url, timeout=PATIENCE / 2)
    node.freeze()
    switch_interval = sys.getswitchinterval()
    # A thread now keeps the GIL until it gives it up. So this one goes on only once the hit is waiting.
    sys.setswitchinterval(PATIENCE)
    try:
        with ThreadPoolExecutor(1) as thread:
            hit = thread.submit(limiter.hit, "ann", "1/h")
            wait_for("the hit to start", hit.running)
            node.thaw()
            assert hit.result().source == "store"
    finally:
        sys.setswitchinterval(switch_interval)


def test_ctrl_c_ends_a_wait_and_gives_its_turn_back(empty_node: Node) -> None:
    program = """
        import signal, sys
        from tollgate_limiter import Limiter

        signal.signal(signal.SIGINT, signal.default_int_handler)
        limiter = Limiter(sys.argv[1], timeout=30)
        limiter.hit("ann", "1/h leaky burst 5")
        try:
            limiter.until_reserved("ann", "1/h leaky burst 5")
        except KeyboardInterrupt:
            print(limiter.peek("ann", "1/h leaky burst 5").remaining)
    """
    observer = Limiter(empty_node.url, timeout=PATIENCE)
    with start_python(program, empty_node.url) as process:
        try:
            wait_for("the wait", lambda: observer.inspect("ann").reservations)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PATIENCE) == ("4\n", "")
        finally:
            process.kill()


def test_a_limiter_works_on_both_sides_of_a_fork(empty_node: Node) -> None:
    program = """
        import asyncio, os, sys
        from tollgate_limiter import AsyncLimiter, Limiter

        limiter = Limiter(sys.argv[1], timeout=30)
        async_limiter = AsyncLimiter(sys.argv[1], timeout=30)
        in_process = Limiter()

        def hit_50():
            async def hit_25():
                return await asyncio.gather(*(async_limiter.hit("ann", "1000/d log") for _ in range(25)))

            decisions = [limiter.hit("ann", "1000/d log") for _ in range(25)] + asyncio.run(hit_25())
            assert {decision.source for decision in decisions} == {"store"}

        hit_50()
        in_process.hit("ann", "5/d log")
        reservation = limiter.reserve("org", "1 concurrent")
        for _ in range(3):
            if os.fork() == 0:
                hit_50()
                assert in_process.hit("ann", "5/d log").remaining == 4
                del reservation
                sys.exit()
        hit_50()
        assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
        print(limiter.peek("ann", "1000/d log").remaining, reservation.renew())
    """
    assert run_python(program, empty_node.url) == "750 True\n"


def test_a_child_that_leaves_its_parents_block_ends_nothing(empty_node: Node) -> None:
    program = """
        import os, sys
        from tollgate_limiter import Limiter

        with Limiter(sys.argv[1], timeout=30).reserve("org", "1 concurrent") as reservation:
            if os.fork() == 0:
                sys.exit()
            print(os.wait()[1], reservation.renew())
    """
    assert run_python(program, empty_node.url) == "0 True\n"


def test_an_exit_sends_what_was_held_back(empty_node: Node) -> None:
    program = """
        import sys
        from tollgate_limiter import Limiter

        def hit_10(limiter):
            for _ in range(10):
                limiter.hit("all", "100/d log", sync_interval=3600)

        limiter = Limiter(sys.argv[1], timeout=30)
        hit_10(limiter)
        # This one is garbage-collected before the exit.
        hit_10(Limiter(sys.argv[1], timeout=30))
        limiter.reserve("dropped", "1/h concurrent")
        kept = limiter.reserve("kept", "1/h concurrent")
    """
    run_python(program, empty_node.url)
    observer = Limiter(empty_node.url, timeout=PATIENCE)
    wait_for("the hits", lambda: observer.peek("all", "100/d log").remaining == 80)
    wait_for("the places", lambda: observer.peek("dropped", "1 concurrent") and observer.peek("kept", "1 concurrent"))


def test_neither_a_frozen_node_nor_a_waiting_daemon_keeps_a_process_alive(node: Node) -> None:
    program = """
        import os, signal, sys, threading
        from tollgate_limiter import Limiter

        limiter = Limiter(sys.argv[1], timeout=3600)
        reservation = limiter.reserve("org", "1/h concurrent")
        os.kill(int(sys.argv[2]), signal.SIGSTOP)
        threading.Thread(target=limiter.until_reserved, args=("org", "1/h concurrent"), daemon=True).start()
        print("done")
    """
    assert run_python(program, node.url, str(node.process.pid)) == "done\n"
