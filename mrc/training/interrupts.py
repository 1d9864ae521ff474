"""SIGTERM and Ctrl-C, put off until the variables and the progress agree."""

from __future__ import annotations

import signal
from types import FrameType

from mrc_base.errors import Interrupted

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Interrupts:
    """Inside the `with` block, a signal takes effect only at the next `check`."""

    def __enter__(self) -> Interrupts:
        self._received: int | None = None
        self._handlers = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if error_type is None:
            self.check()

    def check(self) -> None:
        if self._received is not None:
            raise Interrupted(self._received)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self._received = number
