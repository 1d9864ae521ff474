"""Run a tracker in a process of its own, which can crash or hang without holding training up.

Its input is JSON lines: the seed, any number of lists of points, and how the seed ended.

`multiprocessing` is not used: to fork would copy TensorFlow's threads and locks, and its other
ways to start a process run the user's main script again.
"""

from __future__ import annotations

import json
import math
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from importlib import import_module
from queue import SimpleQueue
from typing import Iterator

from mrc.machine import python_running
from mrc.training.callbacks.trackers.protocol import (
    FAILED,
    FINISHED,
    KILLED,
    MetricValue,
    Send,
    TrackedSeed,
    TrackerFailed,
    cause_of,
)
from mrc.training.interrupts import STOPPING
from mrc_base.errors import Interrupted

SECONDS_TO_FINISH = 60.0
SECONDS_TO_STOP = 10.0  # after an error or a signal, when someone is waiting

# Not `-m`, which would look for modules in the working folder and not where this process does.
_START = f"from {__name__} import main; main()"


@contextmanager
def tracker_process(name: str, seed: TrackedSeed) -> Iterator[Send]:
    connection = _Connection(name)
    ending = FAILED
    try:
        connection.send(seed)
        yield connection.send
        ending = FINISHED
    except (Interrupted, KeyboardInterrupt):
        ending = KILLED
        raise
    finally:
        connection.close(ending, SECONDS_TO_FINISH if ending == FINISHED else SECONDS_TO_STOP)


class _Connection:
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

    def send(self, message: object) -> None:
        if self._process.poll() is not None:
            raise self._failure(self._process.stdout.read() if self._process.stdout else b"")
        self._unsent += _line(message)
        with suppress(BlockingIOError, BrokenPipeError):
            del self._unsent[: os.write(self._pipe, self._unsent)]

    def close(self, ending: str, seconds: float) -> None:
        with self._process as process:
            try:
                output, _ = process.communicate(bytes(self._unsent) + _line(ending), seconds)
            except subprocess.TimeoutExpired:
                raise TrackerFailed(f"it did not finish within {seconds:g} s") from None
            finally:
                process.kill()
        if process.returncode:
            raise self._failure(output)

    def _failure(self, output: bytes) -> TrackerFailed:
        cause = output.decode("utf-8", "replace")
        return TrackerFailed(cause or f"its process ended with code {self._process.returncode}")


def _line(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def main() -> None:
    """Run in the tracker's process, which alone imports its library."""
    for number in STOPPING:  # training gets them too, and then tells us
        signal.signal(number, signal.SIG_IGN)
    to_training = os.dup(1)
    os.dup2(2, 1)  # what libraries print must not fill that pipe
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    code = 1
    try:
        _serve(sys.argv[1], inbox)
        code = 0
    except Exception as error:
        os.write(to_training, cause_of(error).encode("utf-8", "replace"))
    finally:
        os._exit(code)  # without waiting for a library's threads and exit handlers


def _listen(inbox: SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):
            inbox.put(line)
    inbox.put(_line(KILLED))  # read only if training died before it could send an ending
    signal.alarm(math.ceil(SECONDS_TO_FINISH) + 1)  # in which case nobody else would end a hang


def _serve(name: str, inbox: SimpleQueue[bytes]) -> None:
    seed = TrackedSeed(*json.loads(inbox.get()))
    tracker = import_module(f"{__package__}.{name}").Tracker(seed)
    points: list[MetricValue] = []
    while True:
        message = json.loads(inbox.get())
        if isinstance(message, str):
            break
        points += [MetricValue(*point) for point in message]
        if inbox.empty():  # a slow store gets larger batches
            tracker.send(points)
            points = []
    tracker.send(points)
    tracker.close(message)
