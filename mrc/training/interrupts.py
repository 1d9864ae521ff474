"""Defer the signals that stop a run until the variables and the recorded progress agree."""

from __future__ import annotations

import signal
from types import FrameType

from mrc_base.errors import Interrupted

# Schedulers warn with SIGUSR1 or SIGUSR2 that a job's time is nearly up.
STOPPING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Interrupts:
    """Inside the `with` block, a signal takes effect only at the next `check`."""

    def __enter__(self) -> Interrupts:
        self._received: int | None = None
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        handled = [number for number in STOPPING if not (under_nohup and number == signal.SIGHUP)]
        self._handlers = {number: signal.signal(number, self._record) for number in handled}
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if error_type is None:
            self.check()

    def check(self) -> None:
        if self._received is not None:
            raise Interrupted(self._received)

    def _record(self, number: int, frame: FrameType | None) -> None:
        self._received = number
