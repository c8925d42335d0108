"""The limiter whose calls block."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._base import BaseLimiter
from ._errors import require_allowed
from ._native import Decision
from ._options import HitOptions, Key, Limits, Seconds
from ._reservation import Reservation
from ._results import Count, KeyReport, NodeReport

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Limiter(BaseLimiter):
    """Decides whether requests pass. Make one, and share it between threads. It also works after a fork.

    A call that waits for a node releases the GIL. In a coroutine, use `AsyncLimiter`.
    """

    def hit(self, key: Key, limits: Limits, **options: Unpack[HitOptions]) -> Decision:
        """Counts a request if every limit has room for it, and counts nothing otherwise."""
        return self._native.hit(key, limits, options).wait()

    def peek(self, key: Key, limits: Limits, **options: Unpack[HitOptions]) -> Decision:
        """Says what a hit would get, and changes nothing."""
        return self._native.peek(key, limits, options).wait()

    def hit_all(self, key: Key, limits: Limits, **options: Unpack[HitOptions]) -> Decision:
        """Hits, and gives the status of every limit in the decision's `limits`."""
        return self._native.hit_all(key, limits, options).wait()

    def peek_all(self, key: Key, limits: Limits, **options: Unpack[HitOptions]) -> Decision:
        """Peeks, and gives the status of every limit in the decision's `limits`."""
        return self._native.peek_all(key, limits, options).wait()

    def charge(self, key: Key, limits: Limits, **options: Unpack[HitOptions]) -> Decision:
        """Records usage that has already happened, even past the limit, and says how a hit would now fare."""
        return self._native.charge(key, limits, options).wait()

    def refund(self, key: Key, limits: Limits, **options: Unpack[HitOptions]) -> Decision:
        """Gives usage back, and says how a hit would now fare."""
        return self._native.refund(key, limits, options).wait()

    def until_allowed(
        self, key: Key, limits: Limits, *, timeout: Seconds | None = None, **options: Unpack[HitOptions]
    ) -> Decision:
        """Waits for a turn: hits until a hit passes, and sleeps out its hold.

        It raises `RateLimitExceeded` as soon as it is plain that no turn comes within `timeout`.
        """
        return require_allowed(self._native.until_allowed(key, limits, options, timeout).wait())

    def reserve(
        self, key: Key, limits: Limits, *, cancel_on_error: bool = False, **options: Unpack[HitOptions]
    ) -> Reservation:
        """Hits, and holds what the hit took until the reservation ends. Use it in a `with` statement.

        With `cancel_on_error`, an exception in the block gives everything back.
        """
        return Reservation(self._native.reserve(key, limits, options).wait(), limits, cancel_on_error)

    def until_reserved(
        self,
        key: Key,
        limits: Limits,
        *,
        timeout: Seconds | None = None,
        cancel_on_error: bool = False,
        **options: Unpack[HitOptions],
    ) -> Reservation:
        """Reserves, and waits for a turn as `until_allowed` does."""
        native = self._native.until_reserved(key, limits, options, timeout).wait()
        require_allowed(native.decision)
        return Reservation(native, limits, cancel_on_error)

    def settle(self, key: Key, id: Key, limits: Limits | None = None, *, cost: int | None = None) -> bool:
        """Ends a key's reservation and frees its places, and says whether there was one.

        Each of `limits` gets its true cost: its units, or else `cost`. Other usage stays as charged.
        """
        return self._native.settle(key, id, limits, cost).wait()

    def cancel(self, key: Key, id: Key) -> bool:
        """Ends a key's reservation and gives everything back, and says whether there was one."""
        return self._native.cancel(key, id).wait()

    def renew(self, key: Key, id: Key, duration: Seconds) -> bool:
        """Makes a key's reservation lapse `duration` from now, and says whether there was one."""
        return self._native.renew(key, id, duration).wait()

    def increment(self, key: Key, amount: int = 1, *, expires_in: Seconds | None = None) -> Count:
        """Adds to a plain counter, which starts from 0. It gets `expires_in` only if it has no expiry."""
        return self._native.increment(key, amount, expires_in).wait()

    def count(self, key: Key) -> Count:
        """Reads a plain counter."""
        return self._native.count(key).wait()

    def expire(self, key: Key, expires_in: Seconds) -> bool:
        """Makes a plain counter expire `expires_in` from now, and says whether there was one."""
        return self._native.expire(key, expires_in).wait()

    def ban(self, key: Key, duration: Seconds) -> float:
        """Denies every hit on a key for a time, and gives the seconds of ban left. A ban is never shortened."""
        return self._native.ban(key, duration).wait()

    def unban(self, key: Key) -> bool:
        """Lifts a key's ban and forgets its strikes, and says whether it was banned."""
        return self._native.unban(key).wait()

    def reset(self, key: Key, *, name: str | None = None) -> int:
        """Removes a key's counters, or those with a name, and says how many there were. A ban stays."""
        return self._native.reset(key, name).wait()

    def delete(self, key: Key) -> bool:
        """Removes a key, whatever it holds, and says whether it was there."""
        return self._native.delete(key).wait()

    def delete_prefixed(self, prefix: Key) -> int:
        """Removes every key that starts with `prefix`, and says how many there were. It scans every node."""
        return self._native.delete_prefixed(prefix).wait()

    def inspect(self, key: Key) -> KeyReport:
        """Shows a key's counters, reservations, ban and strikes."""
        return self._native.inspect(key).wait()

    def node_reports(self) -> list[NodeReport]:
        """Asks every node how it is doing. A limiter in the process has no nodes."""
        return self._native.node_reports().wait()

    def flush(self) -> None:
        """Sends the hits that `sync_interval` holds back, and the settlements that are still to be delivered.

        This also happens when the interpreter exits, for a second at most.
        """
        self._native.flush().wait()
