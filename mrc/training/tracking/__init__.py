"""Hand each line of metrics.jsonl to TensorBoard and the trackers. None of them can stop a run."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Mapping, Sequence

from mrc.runs.names import EVENTS
from mrc.settings import Settings
from mrc.training.tracking.link import tracker_process
from mrc.training.tracking.protocol import MetricValue, Send, TrackedSeed, cause_of
from mrc.training.tracking.tensorboard import event_file
from mrc_base.log import log
from mrc_base.optional import require_installed

_PACKAGES = {"mlflow": "mlflow", "comet": "comet_ml"}


def require_trackers(names: Sequence[str]) -> None:
    for name in names:
        require_installed(_PACKAGES[name], f"--tracker {name}")


@contextmanager
def tracking(
    settings: Settings, seed: int, seed_folder: Path, earlier_records: Sequence[Mapping[str, Any]]
) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield what takes each new record. `earlier_records` are those that the checkpoint kept."""
    described = TrackedSeed(seed, str(seed_folder.resolve()), asdict(settings))
    trackers = {
        "TensorBoard": event_file(seed_folder / EVENTS),
        **{name: tracker_process(name, described) for name in settings.tracker},
    }
    with ExitStack() as stack:
        senders = [stack.enter_context(_harmless(*each, seed)) for each in trackers.items()]
        last_steps: dict[str, int] = {}

        def track(*records: Mapping[str, Any]) -> None:
            points = [point for record in records for point in _new_points(record, last_steps)]
            for send in senders:
                send(points)

        track(*earlier_records)
        yield track


def _new_points(record: Mapping[str, Any], last_steps: dict[str, int]) -> Iterator[MetricValue]:
    """A step's loss and its scores are two records, and both give the epoch."""
    step = int(record["step"])
    for name, value in record.items():
        if name != "step" and isinstance(value, (int, float)) and last_steps.get(name) != step:
            last_steps[name] = step
            yield MetricValue(name, step, float(value))


@contextmanager
def _harmless(name: str, tracker: ContextManager[Send], seed: int) -> Iterator[Send]:
    """`tracker`, until its first error, which becomes a warning. Training's own errors pass."""
    failed = False

    def attempt(action: Callable[..., Any], *arguments: Any) -> Any:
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

    stack = ExitStack()
    send = attempt(stack.enter_context, tracker)
    try:
        yield lambda points: None if failed else attempt(send, points)
    except BaseException as error:
        attempt(stack.__exit__, type(error), error, error.__traceback__)
        raise
    attempt(stack.close)
