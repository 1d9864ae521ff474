"""The signals that ask a run to stop, put off until the variables and the progress agree."""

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
        heeded = [number for number in STOPPING if not (under_nohup and number == signal.SIGHUP)]
        self._handlers = {number: signal.signal(number, self._note) for number in heeded}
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
