"""What a call can raise, besides `TypeError` and `ValueError` for a bad argument."""

from ._native import Decision


class TollgateError(Exception):
    """The base of this package's exceptions."""


class UnavailableError(TollgateError):
    """The store did not answer in time, and no failure policy answers for this call."""


class RefusedError(TollgateError):
    """A node refused the password or the command, or its certificate is not trusted."""


class UpgradeNeededError(TollgateError):
    """The call uses a feature that a node is too old for."""


class RateLimitExceeded(TollgateError):
    """A `with` block or a wait for a turn cannot go on, because its hit was denied."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        if self.decision.source == "failed_closed":
            return "the store did not answer, and the failure policy denies"
        if self.decision.retry_after is None:
            return f"the cost is more than the whole limit of {self.decision.limit}"
        return f"rate limit exceeded; retry after {self.decision.retry_after:.3f} s"


def require_allowed(decision: Decision) -> Decision:
    if not decision.allowed:
        raise RateLimitExceeded(decision)
    return decision
