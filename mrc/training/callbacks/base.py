"""`Callback`, and the `TrainerState` that its events get. Importing them needs no TensorFlow."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Mapping, Sequence

from mrc_base.errors import UserError

if TYPE_CHECKING:
    import tensorflow.compat.v1 as tf

    from mrc.runs.progress import Progress
    from mrc.settings import Settings
    from mrc.tasks.base import Scores, Task
    from preprocess.windows.batches import BatchPlan

UPDATE_FIGURES = ("lr", "loss_scale", "grad_norm")  # logged beside the loss


class Callback:
    """Code that runs during training. Override the events that you need.

    `--callbacks NAME` builds one, with no arguments, for each seed or fold and on each rank.
    Every event runs on every rank, so write files only if `state.is_chief`. `state.log` and
    `state.stop` are safe to call on one rank or on all.

    Its attributes are not checkpointed: a resumed run builds a new one, which can read
    `state.history`.
    """

    def hooks(self) -> Sequence[tf.train.SessionRunHook]:
        """Make hooks for the MonitoredTrainingSession. The training graph is the default graph.

        They see the `session.run` of each update, and not those of earlier micro-batches or of
        evaluation. Their `request_stop` acts as `state.stop` does.
        """
        return ()

    def on_train_begin(self, state: TrainerState) -> None:
        """Called before the first step, and again when a run resumes."""

    def on_step_end(self, state: TrainerState) -> None:
        """Called after each update, before that step is evaluated or checkpointed."""

    def on_evaluate(self, state: TrainerState, scores: Scores) -> None:
        """Called with all the dev scores of an evaluation, after the best model has been saved."""

    def on_log(self, state: TrainerState, record: Mapping[str, float]) -> None:
        """Called with each new line of metrics.jsonl."""

    def on_train_end(self, state: TrainerState) -> None:
        """Called after the last evaluation, also when training was stopped early."""

    def on_failure(self, state: TrainerState, error: BaseException) -> None:
        """Called in place of `on_train_end` after an error or a signal, which is then raised."""


class TrainerState:
    """The training of one seed or fold, as a callback sees it."""

    def __init__(
        self,
        settings: Settings,
        task: Task,
        fold: int | None,
        folder: Path,
        is_chief: bool,
        plan: BatchPlan,
        progress: Progress,
    ) -> None:
        self.settings = settings
        self.seed = plan.seed
        self.fold = fold  # counts from 1; None without --folds
        self.folder = folder  # the seed's or the fold's. Other hosts than rank 0's may not see it.
        self.is_chief = is_chief  # whether this is rank 0
        self.max_steps = plan.steps
        # Of the latest step, over all ranks. They are empty until this process has made one.
        self.loss: float | None = None
        self.update: Mapping[str, float] = {}  # the `UPDATE_FIGURES`

        self.should_stop = False  # ends the loop; it must be set on all ranks at the same step
        self.stop_requested = False  # by `stop`
        self._task, self._plan, self._progress = task, plan, progress
        self._callbacks: Sequence[Callback] = ()
        self._event = ""

    @property
    def step(self) -> int:
        """The number of updates so far."""
        return self._progress.step

    @property
    def epoch(self) -> float:
        """The number of passes over the training data so far."""
        return self._plan.epochs_after(self.step)

    @property
    def is_last_step(self) -> bool:
        return self.step == self.max_steps

    @property
    def history(self) -> Sequence[Mapping[str, float]]:
        """The lines of metrics.jsonl, including those from before a resume."""
        return self._progress.records

    @property
    def scores(self) -> Scores:
        """The task's metrics at the latest evaluation. Empty before the first."""
        metrics = self._task.metrics
        latest = next((each for each in reversed(self.history) if metrics[0] in each), {})
        return {name: latest[name] for name in metrics if name in latest}

    def log(self, **figures: float) -> None:
        """Add a line to metrics.jsonl, TensorBoard and the trackers. They get rank 0's figures.

        So that a resumed run writes the same file, a name keeps its first value at each step,
        and `on_train_begin` logs only at step 0.
        """
        task = self._task
        scores = (*task.metrics, *task.also_logged, *task.calibrated)
        for name in figures.keys() & {"step", "epoch", "loss", *UPDATE_FIGURES, *scores}:
            raise UserError(f"a callback cannot log {name!r}, which training logs itself")
        at_this_step = takewhile(lambda each: each["step"] == self.step, reversed(self.history))
        logged = {name for record in at_this_step for name in record}
        new = {name: float(value) for name, value in figures.items() if name not in logged}
        if new and not (self.step and self._event == "on_train_begin"):
            self.add_record(new)

    def stop(self) -> None:
        """End this seed or fold on all ranks, after the current step. That step is evaluated."""
        self.should_stop = self.stop_requested = True

    # The rest is for the trainer and the built-in callbacks.

    def add_record(self, figures: Mapping[str, float]) -> None:
        record = {"step": self.step, **figures, "epoch": round(self.epoch, 4)}
        self._progress.records.append(record)
        self.notify("on_log", record)

    def notify(self, event: str, *arguments: object) -> None:
        """Call the method named `event` of each callback, in order."""
        outer, self._event = self._event, event
        try:
            for callback in self._callbacks:
                getattr(callback, event)(self, *arguments)
        finally:
            self._event = outer

    @contextmanager
    def running(self, callbacks: Sequence[Callback]) -> Iterator[None]:
        """Begin the callbacks in order, and end them in reverse, as nested `with` blocks do."""

        def end(callback: Callback, _type: object, error: BaseException | None, _: object) -> None:
            if error is None:
                callback.on_train_end(self)
            else:
                callback.on_failure(self, error)

        self._callbacks = callbacks
        with ExitStack() as stack:
            for callback in callbacks:
                stack.push(partial(end, callback))
            self.notify("on_train_begin")
            yield
