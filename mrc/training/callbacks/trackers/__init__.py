"""Send each line of metrics.jsonl to TensorBoard, MLflow and Comet. None can stop a run."""

from __future__ import annotations

import time
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Mapping, Sequence, TypeVar

from mrc.runs.files import EVENTS
from mrc.settings import Settings
from mrc.training.callbacks.base import Callback, TrainerState
from mrc.training.callbacks.trackers.process import tracker_process
from mrc.training.callbacks.trackers.protocol import MetricValue, Send, TrackedSeed, cause_of
from mrc_base.log import log
from mrc_base.optional import require_installed

T = TypeVar("T")

_PACKAGES = {"mlflow": "mlflow", "comet": "comet_ml"}


class TrackersCallback(Callback):
    """Tracks on rank 0. The trackers learn whether training finished, failed or was killed."""

    def __init__(self) -> None:
        self._open = ExitStack()

    def on_train_begin(self, state: TrainerState) -> None:
        if state.is_chief:
            trackers = tracking(state.settings, state.seed, state.folder, state.history)
            self._track = self._open.enter_context(trackers)

    def on_log(self, state: TrainerState, record: Mapping[str, float]) -> None:
        if state.is_chief:
            self._track(record)

    def on_train_end(self, state: TrainerState) -> None:
        self._open.close()

    def on_failure(self, state: TrainerState, error: BaseException) -> None:
        self._open.__exit__(type(error), error, error.__traceback__)


def require_trackers(names: Sequence[str]) -> None:
    for name in names:
        require_installed(_PACKAGES[name], f"--tracker {name}")


@contextmanager
def tracking(
    settings: Settings, seed: int, seed_folder: Path, earlier_records: Sequence[Mapping[str, float]]
) -> Iterator[Callable[[Mapping[str, float]], None]]:
    """Open the trackers, send them the checkpoint's records, and yield a function for more."""
    described = TrackedSeed(seed, str(seed_folder.resolve()), asdict(settings))
    trackers = {
        "TensorBoard": _event_file(seed_folder / EVENTS),
        **{name: tracker_process(name, described) for name in settings.tracker},
    }
    with ExitStack() as stack:
        senders = [
            stack.enter_context(_errors_as_warnings(*each, seed)) for each in trackers.items()
        ]
        last_steps: dict[str, int] = {}

        def track(*records: Mapping[str, float]) -> None:
            points = [point for record in records for point in _new_points(record, last_steps)]
            for send in senders:
                send(points)

        track(*earlier_records)
        yield track


def _new_points(record: Mapping[str, float], last_steps: dict[str, int]) -> Iterator[MetricValue]:
    """Yield each name once a step: its loss and its scores are two records with one epoch."""
    step = int(record["step"])
    for name, value in record.items():
        if name != "step" and isinstance(value, (int, float)) and last_steps.get(name) != step:
            last_steps[name] = step
            yield MetricValue(name, step, float(value))


@contextmanager
def _errors_as_warnings(name: str, tracker: ContextManager[Send], seed: int) -> Iterator[Send]:
    """Use `tracker` until its first error, which becomes a warning. Training's errors pass."""
    failed = False

    def attempt(action: Callable[..., T], *arguments: object) -> T | None:
        nonlocal failed
        try:
            return action(*arguments)
        except Exception as error:
            if not failed:
                log.warning(
                    f"{name} has stopped tracking seed {seed}: {cause_of(error)}\n"
                    "Training is not affected, and metrics.jsonl has every value."
                )
            failed = True
            return None

    stack = ExitStack()
    send = attempt(lambda: stack.enter_context(tracker))
    try:
        yield lambda points: attempt(send, points) if send and not failed else None
    except BaseException as error:
        attempt(stack.__exit__, type(error), error, error.__traceback__)
        raise
    attempt(stack.close)


@contextmanager
def _event_file(folder: Path) -> Iterator[Send]:
    """Write TensorBoard's events, as plain TFRecords.

    The new file replaces the older ones, which may go past the checkpoint that is resumed.
    """
    import tensorflow.compat.v1 as tf  # sweeps and the trackers' processes load this package too

    folder.mkdir(parents=True, exist_ok=True)
    for older in folder.glob("events.out.tfevents.*.mrc"):
        older.unlink()
    path = folder / f"events.out.tfevents.{time.time():.6f}.mrc"
    with tf.io.TFRecordWriter(bytes(path)) as writer:

        def write(**fields: object) -> None:
            writer.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())

        def send(points: Sequence[MetricValue]) -> None:
            for name, step, value in points:
                scalar = tf.Summary.Value(tag=name, simple_value=value)
                write(step=step, summary=tf.Summary(value=[scalar]))
            writer.flush()

        write(file_version="brain.Event:2")
        # This makes a TensorBoard that is already open forget the older files' points.
        write(step=0, session_log=tf.SessionLog(status=tf.SessionLog.START))
        yield send
