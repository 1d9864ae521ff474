"""How much the server takes on, and how it says no."""

from __future__ import annotations

from typing import NamedTuple


class Limits(NamedTuple):
    """Each is a flag of `serve`."""

    max_body_bytes: int = 1_000_000
    max_windows: int = 256
    max_requests: int = 64


class Refusal(Exception):
    """A request gets this status and message in place of an answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
