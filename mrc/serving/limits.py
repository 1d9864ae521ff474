"""The server's limits and refusals. `serve --help` imports this, so it needs no extra package."""

from __future__ import annotations

from typing import NamedTuple


class Limits(NamedTuple):
    """The limits on requests. Each is a flag of `serve`."""

    max_body_bytes: int = 1_000_000
    max_windows: int = 256
    max_requests: int = 64


class Refusal(Exception):
    """Raised to give a request this status and message in place of an answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
