"""Compile a run's graph once for all seeds and folds, and check first that it works and fits."""

from __future__ import annotations

import gc
import math
import re
from contextlib import contextmanager
from dataclasses import replace
from typing import Callable, Iterator, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.cluster import noticing_lost_ranks
from mrc.settings import Settings
from mrc.training.graph import PredictionGraph, TrainingGraph
from mrc.training.job import Job
from mrc.training.session import KeptSession, open_session, out_of_memory
from mrc_base.errors import RankLost, UserError
from mrc_base.log import log
from optimizations.compiled import CompiledOptimizer
from preprocess.windows.batches import Shape, largest_items, longest_windows

_MOST_CHARACTERS_QUOTED = 300


class SharedGraph:
    """A compiled training graph, and the session that holds its programs."""

    def __init__(self, job: Job) -> None:
        with tf.Graph().as_default() as self.tf_graph:
            # First, or tracing would start the eager runtime, which sizes the process's thread
            # pool without our config.
            self.session = KeptSession(config=job.cluster.session_config(xla=True))
            self.graph = TrainingGraph(job, job.settings.seed[0], steps=1)
            self._weights = [each.op.name for each in tf.trainable_variables()]

    def add_new_weights(self, job: Job, seed: int, values: dict[str, np.ndarray]) -> None:
        """Draw the weights that `values` lacks, as a new graph would. Ours has a seed built in."""
        missing = [name for name in self._weights if name not in values]
        if not missing:
            return
        with tf.Graph().as_default():
            tf.set_random_seed(seed)
            weights = PredictionGraph(job.uncompiled()).weights
            if not weights.keys() >= set(missing):  # a task may use some only in training
                TrainingGraph(job.uncompiled(), seed, steps=1)
                weights = {each.op.name: each for each in tf.trainable_variables()}
            with tf.Session(config=job.cluster.session_config()) as session:
                values.update(session.run({name: weights[name].initial_value for name in missing}))


@contextmanager
def training_graph(
    job: Job, seed: int, steps: int, shared: SharedGraph | None
) -> Iterator[TrainingGraph]:
    """Make the `shared` graph, or else a new one, the default graph for a seed or fold."""
    if not shared:
        with tf.Graph().as_default():
            yield TrainingGraph(job, seed, steps)
        return
    shared.graph.start(job, seed, steps)
    # A user's hook may ask for the same variable in each seed.
    with shared.tf_graph.as_default(), tf.variable_scope("", reuse=tf.AUTO_REUSE):
        yield shared.graph


class _Failure(NamedTuple):
    out_of_memory: bool
    message: str


@contextmanager
def compiling(job: Job, requested: Job) -> Iterator[tuple[Settings, SharedGraph | None]]:
    """Yield settings that work on every rank, and the graph if that is compiled.

    `requested` is the job before its automatic settings were chosen. Only those may change: the
    micro-batch is halved until it fits, and XLA is turned off if nothing else helps.
    """
    shared = None
    try:
        while job.settings.xla and job.settings.max_steps != 0:
            log.info(
                "Compiling with XLA, once for all seeds (--xla false skips it). "
                "Each new shape may take a minute."
            )
            shared, failure = _try(job)
            if not failure:
                break
            job = _after(failure, job, requested)
            gc.collect()
        yield job.settings, shared
    finally:
        if shared:
            shared.session.release()


def _after(failure: _Failure, job: Job, requested: Job) -> Job:
    size = job.micro_batch
    if failure.out_of_memory and job.chooses_micro_batch and size > 1:
        half = math.ceil(size / 2)
        log.warning(f"micro-batches of {size} do not fit in memory, so they are halved to {half}")
        return replace(job, settings=replace(job.settings, micro_batch=half))
    if requested.settings.xla and failure.out_of_memory:
        raise out_of_memory(job)
    if requested.settings.xla:
        raise UserError(f"--xla: compiling failed: {failure.message}\nTry --xla false.")
    cause = f"micro-batches of {size} do not fit" if failure.out_of_memory else failure.message
    log.warning(f"training without XLA, since compiling failed (--xla false skips it): {cause}")
    size = requested.micro_batch
    return replace(job, settings=replace(job.settings, xla=False, micro_batch=size))


def _try(job: Job) -> tuple[SharedGraph | None, _Failure | None]:
    """Build the graph and run its largest shapes. If one rank fails, all get its failure."""
    built: list[SharedGraph] = []
    failure = _on_every_rank(job, lambda: built.append(SharedGraph(job)))
    try:
        failure = failure or _run_largest(job, built[0])
        return (None if failure else built.pop()), failure
    finally:
        for shared in built:
            shared.session.release()


def _run_largest(job: Job, shared: SharedGraph) -> _Failure | None:
    graph, size, train = shared.graph, job.micro_batch, job.splits["train"]
    batch, length = largest_items(train, size), job.compiled_length()
    weights = np.zeros(len(train.loss_counts(batch)))
    windows = max(size, len(batch))
    shape = Shape(windows, length, windows * length)
    feed = graph.compiled_feed(batch, np.arange(len(batch)), weights, 0, shape)
    dev = job.splits.get("dev")
    assert isinstance(graph.optimizer, CompiledOptimizer)
    local_op = graph.optimizer.local_op

    # Not through the MonitoredSession, which would hide the UnavailableError of a missing ptxas.
    run = shared.session.run

    def run_alone() -> None:
        run(local_op, feed)
        if dev:
            run(graph.outputs, graph.feed(dev, longest_windows(dev, size)))

    def run_together() -> None:
        with noticing_lost_ranks():
            run([graph.optimizer.train_op, graph.optimizer.report], feed)

    with shared.tf_graph.as_default(), open_session(job, {}, kept=shared.session):
        # A rank that failed before the all-reduce would leave the others waiting in it.
        return _on_every_rank(job, run_alone) or _on_every_rank(job, run_together)


def _on_every_rank(job: Job, work: Callable[[], object]) -> _Failure | None:
    own = None
    try:
        work()
    except (UserError, RankLost):
        raise
    except Exception as error:  # if XLA is not the cause, it recurs in the uncompiled graph
        log.debug(f"Compiling failed: {error}")
        exhausted = isinstance(error, (tf.errors.ResourceExhaustedError, MemoryError))
        own = _Failure(exhausted, _gist(error))
    return next(filter(None, job.cluster.gather(own)), None)


def _gist(error: Exception) -> str:
    """Return the line of a message that gives the cause, without TensorFlow's stack traces."""
    # A session wraps the runtime's error in one that begins with the trace of the failed op.
    inner = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
    message = re.sub(r"\{\{.*?\}\}", "", str(getattr(inner, "message", inner)))
    lines = [line.strip() for line in message.strip().splitlines()] or [type(error).__name__]
    cause = next((line for line in lines if line.startswith("(0) ")), lines[0])
    return cause[:_MOST_CHARACTERS_QUOTED]
