"""One request under one gate, and how its handler finds it."""

from __future__ import annotations

import warnings
from collections.abc import Awaitable, Callable
from contextvars import ContextVar, Token

from .. import _native
from .._base import BaseLimiter
from .._calls import run

current_exchange: ContextVar[Exchange | None] = ContextVar("tollgate_limiter.exchange", default=None)


class Exchange:
    """The application's code runs in a `with` or `async with` block of this, and so finds it.

    A stream has a block for each of its pieces. An exception that leaves a block ends the exchange.
    """

    def __init__(
        self,
        native: _native.Exchange,
        limiter: BaseLimiter,
        outer: Exchange | None,
        default_name: str | None,
        *,
        has_estimate: bool,
    ) -> None:
        self.native = native
        self.limiter = limiter
        # What tells a limit in code from others, unless it has a name.
        self.default_name = default_name
        self.has_estimate = has_estimate
        self.holds_places = False
        # The same request's exchange under the middleware or the limit before this one.
        self.outer = outer
        # For the ASGI middleware, from FastAPI dependencies, which never see the response.
        self.route_headers: list[tuple[bytes, bytes]] = []
        self._tokens: list[Token[Exchange | None]] = []

    def outwards(self) -> list[Exchange]:
        """This exchange, and then each one around it."""
        return [self] if self.outer is None else [self, *self.outer.outwards()]

    def admit(self, read_body: Callable[[_native.Exchange], None]) -> _native.Admission:
        admission = self.native.admit().wait()
        if admission.needs_body:
            read_body(self.native)
            admission = self.native.admit().wait()
        self.holds_places = admission.holds_places
        return admission

    async def admit_async(
        self,
        read_body: Callable[[_native.Exchange], Awaitable[None]],
        run_call: Callable[[_native.Call[_native.Admission]], Awaitable[_native.Admission]] = run,
    ) -> _native.Admission:
        admission = await run_call(self.native.admit())
        if admission.needs_body:
            await read_body(self.native)
            admission = await run_call(self.native.admit())
        self.holds_places = admission.holds_places
        return admission

    def read_data(self, data: bytes | bytearray | memoryview) -> bool:
        """Shows a piece of the response to the rules, and says whether the caller will take it for the last."""
        return self.native.read_data(bytes(data))

    def __enter__(self) -> None:
        self._tokens.append(current_exchange.set(self))

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._leave(error):
            self.native.fail().wait()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._leave(error):
            await run(self.native.fail())

    def _leave(self, error: BaseException | None) -> bool:
        """Says whether the application has failed. A cancellation is no failure, and must not wait."""
        if error is not None and not isinstance(error, Exception):
            self.native.close()
        token = self._tokens.pop()
        # The garbage collector may close a coroutine from another context.
        if not isinstance(error, GeneratorExit):
            current_exchange.reset(token)
        return isinstance(error, Exception)


def set_cost(cost: int, rule: str | None = None) -> None:
    """Reports the true cost of the request that is being handled, in place of its estimate.

    Call it from a handler, or from the generator of a streamed response. The last report counts.

    Args:
        cost: What the request has used in all. It may be 0.
        rule: The name of the rule or limit to charge. Without it, those are charged that have `cost_from`
            or `estimate_from` in a rules file, or `cost` in code. If there are none, the route's limit is, or
            else the middleware's only rule.
    """
    if rule is not None and not isinstance(rule, str):
        raise TypeError(f"rule must be a str, not {type(rule).__name__}")
    innermost = current_exchange.get()
    if innermost is None:
        warnings.warn("set_cost has no effect outside a request that is limited", RuntimeWarning, stacklevel=2)
        return
    expecting = []
    for exchange in innermost.outwards():
        if exchange.native.expects_cost(rule) or (rule is None and exchange.has_estimate):
            expecting.append(exchange)
    for exchange in expecting or [innermost]:
        exchange.native.set_cost(cost, rule)
