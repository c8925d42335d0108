"""What the three Python applications share."""

import json
import os
import time
from collections.abc import Iterator

from tollgate_limiter import Limiter

RULES = os.environ["RULES"]
STORE = Limiter(os.environ["STORE"], timeout=int(os.environ["STORE_TIMEOUT_MS"]) / 1000)
METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"]


class Reply:
    def __init__(self, header: str | None) -> None:
        fields = json.loads(header or "{}")
        self.status: int = fields.get("status", 200)
        self.headers = {"content-type": "text/plain", "x-worker": str(os.getpid()), **fields.get("headers", {})}
        self.pieces: list[str] = fields.get("pieces", [])
        self.pause_ms: int = fields.get("pause_ms", 0)

    def stream(self) -> Iterator[bytes]:
        for piece in self.pieces:
            time.sleep(self.pause_ms / 1000)
            yield piece.encode()
