"""The process that link.py starts: it alone imports a tracker's library."""

from __future__ import annotations

import json
import math
import os
import signal
import sys
import threading
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from mrc.training.interrupts import STOPPING
from mrc.training.tracking.link import SECONDS_TO_FINISH
from mrc.training.tracking.protocol import KILLED, MetricValue, TrackedSeed, cause_of


def main() -> None:
    for number in STOPPING:  # training gets them too, and then tells us
        signal.signal(number, signal.SIG_IGN)
    to_training = os.dup(1)
    os.dup2(2, 1)  # what libraries print must not fill that pipe
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    code = 1
    try:
        _serve(sys.argv[1], inbox)
        code = 0
    except Exception as error:
        os.write(to_training, cause_of(error).encode("utf-8", "replace"))
    finally:
        os._exit(code)  # without waiting for a library's threads and exit handlers


def _listen(inbox: SimpleQueue[Any]) -> None:
    for line in sys.stdin.buffer:
        if line.endswith(b"\n"):
            inbox.put(json.loads(line))
    inbox.put(KILLED)  # read only if training died without a word
    signal.alarm(math.ceil(SECONDS_TO_FINISH) + 1)  # in which case nobody else would end a hang


def _serve(name: str, inbox: SimpleQueue[Any]) -> None:
    seed = TrackedSeed(*inbox.get())
    tracker = import_module(f"mrc.training.tracking.{name}").Tracker(seed)
    points: list[MetricValue] = []
    while True:
        message = inbox.get()
        if isinstance(message, str):
            break
        points += [MetricValue(*point) for point in message]
        if inbox.empty():  # a slow store gets larger batches
            tracker.send(points)
            points = []
    tracker.send(points)
    tracker.close(message)
