"""Run a tracker in a process of its own, which can crash or hang without holding training up.

Its input is JSON lines: the seed, any number of lists of points, and how the seed ended.

`multiprocessing` does not serve: to fork would copy TensorFlow's threads and locks, and its other
ways to start a process run the user's main script again.
"""

from __future__ import annotations

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from mrc.machine import python_running
from mrc.training.tracking.protocol import (
    FAILED,
    FINISHED,
    KILLED,
    Send,
    TrackedSeed,
    TrackerFailed,
)
from mrc_base.errors import Interrupted

SECONDS_TO_FINISH = 60.0
SECONDS_TO_STOP = 10.0  # after an error or a signal, when someone is waiting

# Not `-m`, which would look for modules in the working folder and not where this process does.
_START = "from mrc.training.tracking.process import main; main()"


@contextmanager
def tracker_process(name: str, seed: TrackedSeed) -> Iterator[Send]:
    link = _Link(name)
    ending = FAILED
    try:
        link.send(seed)
        yield link.send
        ending = FINISHED
    except (Interrupted, KeyboardInterrupt):
        ending = KILLED
        raise
    finally:
        link.close(ending, SECONDS_TO_FINISH if ending == FINISHED else SECONDS_TO_STOP)


class _Link:
    def __init__(self, name: str) -> None:
        self._process = subprocess.Popen(
            [*python_running(_START), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # carries the cause of a failure, and nothing else
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin
        self._pipe = self._process.stdin.fileno()
        os.set_blocking(self._pipe, False)
        self._unsent = bytearray()

    def send(self, message: Any) -> None:
        if self._process.poll() is not None:
            raise self._failure(self._process.stdout.read() if self._process.stdout else b"")
        self._unsent += _line(message)
        with suppress(BlockingIOError, BrokenPipeError):
            del self._unsent[: os.write(self._pipe, self._unsent)]

    def close(self, ending: str, seconds: float) -> None:
        with self._process as process:
            try:
                said, _ = process.communicate(bytes(self._unsent) + _line(ending), seconds)
            except subprocess.TimeoutExpired:
                raise TrackerFailed(f"it did not finish within {seconds:g} s") from None
            finally:
                process.kill()
        if process.returncode:
            raise self._failure(said)

    def _failure(self, said: bytes) -> TrackerFailed:
        cause = said.decode("utf-8", "replace")
        return TrackerFailed(cause or f"its process ended with code {self._process.returncode}")


def _line(message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"
