"""What only `AsyncLimiter` has to get right: tasks, cancellation and loops."""

import asyncio
import contextvars
import gc
import os
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvloop
from support import PATIENCE, Node, wait_for

from tollgate_limiter import AsyncLimiter, Limiter, RateLimitExceeded

Loop = asyncio.AbstractEventLoop
QUEUE = "1/h leaky burst 5"


@pytest.fixture(params=[asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def new_loop(request: pytest.FixtureRequest) -> Callable[[], Loop]:
    factory: Callable[[], Loop] = request.param
    return factory


@pytest.fixture
def any_loop(new_loop: Callable[[], Loop]) -> Iterator[Loop]:
    loop = new_loop()
    yield loop
    loop.close()


def test_each_task_of_several_loops_gets_its_own_answer(new_loop: Callable[[], Loop], empty_node: Node) -> None:
    limiter = AsyncLimiter(empty_node.url, timeout=PATIENCE)

    async def hit_many() -> list[int]:
        decisions = await asyncio.gather(*(limiter.hit("ann", f"{count}/d log") for count in range(1000, 1200)))
        return [decision.limit for decision in decisions]

    def on_a_new_loop(_: int) -> list[int]:
        loop = new_loop()
        try:
            return loop.run_until_complete(hit_many())
        finally:
            loop.close()

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(on_a_new_loop, range(3))) == [list(range(1000, 1200))] * 3
    assert Limiter(empty_node.url, timeout=PATIENCE).inspect("ann").counters[0].used == 600


def test_the_loop_runs_while_a_call_waits(any_loop: Loop, node: Node) -> None:
    async def main() -> None:
        node.freeze()
        hit = asyncio.create_task(AsyncLimiter(node.url, timeout=PATIENCE).hit("ann", "1/h"))
        await asyncio.sleep(0)
        assert not hit.done()
        node.thaw()
        assert (await hit).source == "store"

    any_loop.run_until_complete(main())


def test_async_with_waits_for_a_place(any_loop: Loop, empty_node: Node) -> None:
    limiter = AsyncLimiter(empty_node.url, timeout=PATIENCE)
    inside = []

    async def work(name: int) -> None:
        async with limiter.until_reserved("org", "1 concurrent"):
            inside.append(name)
            with pytest.raises(RateLimitExceeded):
                async with limiter.reserve("org", "1 concurrent"):
                    pytest.fail("the block ran")
            assert inside.pop() == name and not inside

    async def main() -> None:
        await asyncio.gather(*(work(name) for name in range(4)))
        assert await limiter.peek("org", "1 concurrent")

    any_loop.run_until_complete(main())


@pytest.mark.parametrize("method", ["reserve", "until_reserved"])
def test_cancelling_a_hold_gives_the_turn_back(any_loop: Loop, empty_node: Node, method: str) -> None:
    limiter = AsyncLimiter(empty_node.url, timeout=PATIENCE)

    async def work() -> None:
        async with getattr(limiter, method)("ann", QUEUE):
            pytest.fail("the block ran")

    async def until_remaining(count: int) -> None:
        while (await limiter.peek("ann", QUEUE)).remaining != count:
            await asyncio.sleep(0.005)

    async def main() -> None:
        await limiter.hit("ann", QUEUE)
        task = asyncio.create_task(work())
        await until_remaining(3)
        task.cancel()
        await until_remaining(4)
        assert task.cancelled()

    any_loop.run_until_complete(asyncio.wait_for(main(), PATIENCE))


@pytest.mark.parametrize("turns", range(4))
def test_a_reservation_that_nobody_receives_is_given_back(any_loop: Loop, empty_node: Node, turns: int) -> None:
    """The task is cancelled at each step of the result's way to it."""
    limiter = AsyncLimiter(empty_node.url, timeout=PATIENCE)
    observer = Limiter(empty_node.url, timeout=PATIENCE)

    async def work() -> None:
        async with limiter.reserve("org", ["1 concurrent", "5/h log"], cancel_on_error=True):
            await asyncio.Event().wait()

    async def main() -> asyncio.Task[None]:
        task = asyncio.create_task(work())
        await asyncio.sleep(0)
        wait_for("the reservation", lambda: observer.inspect("org").reservations)
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        await limiter.flush()
        return task

    task = any_loop.run_until_complete(main())
    wait_for("the refund", lambda: not observer.inspect("org").counters)
    assert task.cancelled()


def test_a_closed_loop_leaves_nothing_behind(new_loop: Callable[[], Loop], empty_node: Node) -> None:
    limiter = AsyncLimiter(empty_node.url, timeout=PATIENCE)

    def use_a_loop() -> weakref.ref[Loop]:
        loop = new_loop()
        assert loop.run_until_complete(limiter.peek("ann", "1/h")).source == "store"
        loop.close()
        return weakref.ref(loop)

    use_a_loop()
    gc.collect()
    descriptors = len(os.listdir("/dev/fd"))
    loops = [use_a_loop() for _ in range(20)]
    gc.collect()
    assert not any(loop() for loop in loops)
    wait_for("the sockets to close", lambda: len(os.listdir("/dev/fd")) <= descriptors)


def test_the_first_callers_context_is_not_kept(any_loop: Loop, empty_node: Node) -> None:
    class Request:
        pass

    current: contextvars.ContextVar[Request] = contextvars.ContextVar("current")

    async def handle() -> weakref.ref[Request]:
        current.set(Request())
        await AsyncLimiter(empty_node.url, timeout=PATIENCE).hit("ann", "1/h")
        return weakref.ref(current.get())

    request = any_loop.run_until_complete(handle())
    gc.collect()
    assert request() is None
