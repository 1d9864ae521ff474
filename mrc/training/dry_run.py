"""`--dry_run`: forecast a run's time and memory from a few real steps, which are discarded."""

from __future__ import annotations

import math
import resource
import time
from dataclasses import replace
from datetime import timedelta
from typing import Callable, Mapping, NamedTuple, TypeVar

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.inference.model import window_outputs
from mrc.runs.progress import Progress
from mrc.training.compilation import SharedGraph, compiling, training_graph
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import Job
from mrc.training.session import Session, open_session
from mrc.training.step import Stepper
from mrc_base.log import log
from preprocess.windows.batches import (
    BatchPlan,
    BatchSizes,
    largest_items,
    prediction_batches,
    sample_windows,
)
from preprocess.windows.features import Features, at_most

T = TypeVar("T")

_SECONDS_OF_STEPS, _MIN_STEPS, _MAX_STEPS = 10, 2, 30
_EVALUATION_BATCHES = 5


class Forecast(NamedTuple):
    precision: str
    seeds: int
    steps: int  # of each seed
    evaluations: int  # likewise
    tokens_per_second: float
    seconds: float
    host_bytes: int  # of the rank that took most
    gpu_bytes: int  # likewise; 0 if there is none, or TensorFlow does not tell
    folds: int = 0  # with any, the steps and evaluations are those of one

    def __str__(self) -> str:
        memory = f"{self.host_bytes / 2**30:.2f} GiB a rank"
        if self.gpu_bytes:
            memory += f", and {self.gpu_bytes / 2**30:.2f} GiB on its GPU"
        each = f"in each of {self.folds} folds" if self.folds else "a seed"
        return (
            f"steps        {self.steps:,} {each}, with {self.evaluations} evaluation(s)\n"
            f"speed        {self.tokens_per_second:,.0f} tokens a second in {self.precision}\n"
            f"time         {timedelta(seconds=round(self.seconds))} for {self.seeds} seed(s)\n"
            f"peak memory  {memory}\n"
            "This was a dry run: no run was written."
        )


def forecast(job: Job, seconds_so_far: float) -> Forecast:
    """Time some steps and evaluation batches, and scale them up to the whole run."""
    requested, hardware = job, job.hardware()
    job = replace(
        job, settings=job.cluster.from_chief(lambda: requested.settings_for(hardware, {}))
    )
    if job.teachers:
        log.warning("the forecast leaves out the teachers' pass, and any --unlabelled_file")
    job = job.of_fold(1) if job.folds else job
    started = time.perf_counter()
    with compiling(job, requested) as (settings, shared):
        seconds_so_far += time.perf_counter() - started
        return _measure(replace(job, settings=settings), shared, seconds_so_far)


def _measure(job: Job, shared: SharedGraph | None, seconds_so_far: float) -> Forecast:
    settings, cluster, folds = job.settings, job.cluster, len(job.folds)
    train, plan = job.splits["train"], job.batch_plan(settings.seed[0])
    seen = sample_windows(train)
    of_an_item = train.lengths[seen].sum() / len(train.item_sizes(seen))
    tokens = plan.epochs_after(plan.steps) * train.epoch_size * of_an_item

    started = time.perf_counter()
    with training_graph(job, plan.seed, plan.steps, shared) as graph:
        kept = shared.session if shared else None
        values = job.starting_weights(graph.weights) if job.model.weights else {}
        with open_session(job, values, kept=kept) as session, Interrupts() as interrupts:
            longest = Stepper(job, _LongestBatches(job), graph, session, interrupts)
            longest.advance(Progress())  # the first step also optimises the graph
            slowest = _seconds(longest.advance, Progress())
            start = max(0, time.perf_counter() - started - 2 * slowest)

            count = cluster.from_chief(lambda: round(_SECONDS_OF_STEPS / slowest))
            count = min(max(count, _MIN_STEPS), _MAX_STEPS)
            usual = Stepper(job, plan, graph, session, interrupts)
            first = timed = _after_steps(usual, count)
            if settings.xla:  # the first round compiled, as a run does only once
                timed = _after_steps(usual, count)
            seconds_so_far += max(0, first.train_seconds - timed.train_seconds)

            scored = [split for split in job.splits if split != "train"]
            per_split = {split: _evaluation_seconds(job, split, graph, session) for split in scored}
            session.values(graph.state)  # a checkpoint holds this much for a moment

    speed, evaluations = timed.tokens / timed.train_seconds, _evaluations(job, plan)
    a_seed = start + tokens / speed + evaluations * per_split.get("dev", 0)
    a_seed += per_split.get("test", 0)
    if folds:  # each is answered once more, to be scored with the others
        a_seed = folds * (a_seed + per_split["dev"])
    seconds = seconds_so_far + len(settings.seed) * a_seed
    host, gpu = np.max(cluster.gather(_peak_bytes(cluster.gpu is not None)), axis=0)
    seeds = len(settings.seed)
    return Forecast(
        settings.precision, seeds, plan.steps, evaluations, speed, seconds, host, gpu, folds
    )


class _LongestBatches(BatchPlan):
    """A plan that repeats the batch that takes most memory."""

    def __init__(self, job: Job) -> None:
        train, size = job.splits["train"], job.settings.n_batch
        super().__init__(train, 0, BatchSizes(size), 1, 1)
        self._batch = largest_items(train, size)

    def batch(self, index: int) -> np.ndarray:
        return self._batch


def _after_steps(stepper: Stepper, count: int) -> Progress:
    progress = Progress()
    for _ in range(count):
        stepper.advance(progress)
    return progress


def _evaluation_seconds(job: Job, split: str, graph: TrainingGraph, session: Session) -> float:
    """Estimate the network's time from a few batches, and add that of scoring the whole split."""
    features: Features = job.splits[split]
    lengths = features.lengths[np.arange(len(features))]
    batches = prediction_batches(lengths, job.micro_batch, bool(job.settings.xla))

    def run(windows: np.ndarray) -> Mapping[str, np.ndarray]:
        return session.run(graph.outputs, graph.feed(features, windows))

    def stand_in(windows: np.ndarray) -> Mapping[str, np.ndarray]:
        return {
            name: rows[:1].repeat(len(windows), axis=0) for name, rows in of_the_longest.items()
        }

    def score() -> None:
        outputs = window_outputs(lengths, job.micro_batch, stand_in)
        job.task.evaluate(features, outputs, job.settings)

    of_the_longest = run(batches[0])
    tried = at_most(_EVALUATION_BATCHES, batches)
    for windows in tried if job.settings.xla else ():
        run(windows)  # which compiles its shape
    a_batch = np.mean([_seconds(run, windows) for windows in tried])
    scoring = _seconds(job.cluster.from_chief, score)
    return float(a_batch * math.ceil(len(batches) / job.cluster.size) + scoring)


def _evaluations(job: Job, plan: BatchPlan) -> int:
    """Count one after each step that passes a multiple of --eval_epochs, and one after the last."""
    if "dev" not in job.splits:
        return 0
    period = job.settings.eval_epochs or math.inf
    passed = [math.floor(plan.epochs_after(step) / period + 1e-9) for step in range(plan.steps)]
    return max(1, len(set(passed)))


def _peak_bytes(on_gpu: bool) -> tuple[int, int]:
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if on_gpu and hasattr(tf.config.experimental, "get_memory_info"):
        return host, tf.config.experimental.get_memory_info("GPU:0")["peak"]
    return host, 0


def _seconds(work: Callable[[T], object], argument: T) -> float:
    started = time.perf_counter()
    work(argument)
    return time.perf_counter() - started
