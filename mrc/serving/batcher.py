"""Run one model for many threads, with the windows of their requests in the same batches."""

from __future__ import annotations

import math
import threading
from concurrent.futures import Future
from itertools import groupby
from queue import SimpleQueue
from typing import Callable, Iterator, Sequence, Tuple

import numpy as np

from mrc import machine
from mrc.inference.model import BATCHES_AT_ONCE, Model, empty_outputs
from mrc.tasks.base import Outputs
from preprocess.windows.batches import prediction_batches
from preprocess.windows.features import Draw, Features


class _Job:
    """The windows of one request, which are run in order."""

    def __init__(self, features: Features) -> None:
        self.features, self.taken, self.remaining = features, 0, len(features)
        self.outputs = empty_outputs(len(features))
        self.result: Future[Outputs] = Future()

    def is_waiting(self) -> bool:
        return self.taken < len(self.features) and not self.result.done()

    def take(self, count: int) -> range:
        first, self.taken = self.taken, min(self.taken + count, len(self.features))
        return range(first, self.taken)


_Window = Tuple[_Job, int]


class Batcher:
    """Runs one model for many threads, in rounds that give each request an equal share of windows.

    So a request never waits for a longer one to end. Nor does it wait for a batch to fill: a round
    takes whatever came during the one before.
    """

    def __init__(self, model: Model, count_batch: Callable[[int], None]) -> None:
        self._model, self._size = model, model.micro_batch
        self._count_batch = count_batch
        self._arrivals: SimpleQueue[_Job] = SimpleQueue()
        self._waiting: list[_Job] = []
        self._taking, self._handing_out = threading.Lock(), threading.Lock()
        threads = model.settings.threads or machine.threads_per_rank(1)
        for _ in range(min(threads, BATCHES_AT_ONCE)):
            threading.Thread(target=self._work, name="batcher", daemon=True).start()

    def outputs_of(self, features: Features) -> Outputs:
        job = _Job(features)
        if not len(features):
            return job.outputs
        self._arrivals.put(job)
        return job.result.result()

    def _work(self) -> None:
        while True:
            windows = self._next_round()
            try:
                for batch in _batches(windows, self._size):
                    self._run(batch)
            except Exception as error:  # the thread must live on, and it is no request's own fault
                self._fail(windows, RuntimeError(f"the model failed: {error}"))

    def _next_round(self) -> list[_Window]:
        with self._taking:
            jobs = self._waiting = [job for job in self._waiting if job.is_waiting()]
            while not jobs or not self._arrivals.empty():
                jobs.append(self._arrivals.get())
            share = math.ceil(self._size / len(jobs))
            return [(job, number) for job in jobs for number in job.take(share)]

    def _run(self, windows: Sequence[_Window]) -> None:
        arrays = self._model.run_batch(_MixedWindows(windows), np.arange(len(windows)))
        self._count_batch(len(windows))
        with self._handing_out:
            for row, (job, number) in enumerate(windows):
                for name, rows in arrays.items():
                    job.outputs[name][number] = rows[row]
                job.remaining -= 1
                if not (job.remaining or job.result.done()):
                    job.result.set_result(job.outputs)

    def _fail(self, windows: Sequence[_Window], error: Exception) -> None:
        with self._handing_out:
            for job, _ in windows:
                if not job.result.done():
                    job.result.set_exception(error)


def _batches(windows: Sequence[_Window], size: int) -> Iterator[list[_Window]]:
    """Batch by length, the shortest first. The windows of a request stay side by side."""
    lengths = _MixedWindows(windows).lengths
    for run in reversed(prediction_batches(lengths, size)):
        yield [windows[index] for index in sorted(run.tolist())]


class _MixedWindows(Features):
    """The windows of several requests."""

    def __init__(self, windows: Sequence[_Window]) -> None:
        self._windows = windows
        self.lengths = np.array([job.features.lengths[number] for job, number in windows])

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        by_job = groupby((self._windows[index] for index in windows), key=lambda window: window[0])
        parts = [job.features.batch(np.array([n for _, n in own]), length) for job, own in by_job]
        return {name: _stacked([part[name] for part in parts]) for name in parts[0]}


def _stacked(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate the requests' rows. A field that lists positions is first padded with 0."""
    if len({part.shape[1:] for part in parts}) > 1:
        width = max(part.shape[1] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts]
    return np.concatenate(parts)
