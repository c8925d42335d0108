"""What `Limiter` and `AsyncLimiter` share: their settings."""

from __future__ import annotations

import os
from collections.abc import Sequence

from . import _native
from ._exit import flush_at_end
from ._options import FailurePolicy, Seconds


class BaseLimiter:
    def __init__(
        self,
        urls: str | Sequence[str] | None = None,
        *,
        timeout: Seconds = 0.05,
        on_failure: FailurePolicy = "open",
        instances: int = 1,
        max_memory: int = 256 << 20,
        ca_file: str | os.PathLike[str] | None = None,
        password_file: str | os.PathLike[str] | None = None,
    ) -> None:
        """Connects in the background, so a node that is down is no error here.

        Args:
            urls: `redis://[[name]:password@]host:port`, or `rediss://...` for TLS. Give one node, several
                independent nodes, or any node of a cluster. With none, the counters are in this process.
            timeout: How long a node may take to answer a call.
            on_failure: What answers when the store cannot. "open" allows, "closed" denies, "local" counts in
                this process, and "raise" raises `UnavailableError`.
            instances: How many processes share each limit under the "local" policy.
            max_memory: The bytes that counters in this process may hold before they are evicted.
            ca_file: PEM certificates to trust, in place of the system's.
            password_file: A file with the password, in place of one in the URL.
        """
        if isinstance(urls, str):
            urls = [urls]
        self._native = _native.Limiter(urls, timeout, on_failure, instances, max_memory, ca_file, password_file)
        if urls is not None:
            flush_at_end(self, self._native)
