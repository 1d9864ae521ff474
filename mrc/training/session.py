"""A MonitoredTrainingSession that starts from rank 0's values and never recovers in silence."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.cluster import noticing_lost_ranks
from mrc.training.job import Job
from mrc_base.errors import UserError


class Session:
    def __init__(self, monitored: tf.train.MonitoredSession) -> None:
        self._monitored = monitored

    def run_step(self, fetches: Any, feed: Mapping[tf.Tensor, Any]) -> Any:
        """A run that every rank makes, and that the hooks see."""
        with noticing_lost_ranks():
            return self._monitored.run(fetches, feed)

    def run(self, fetches: Any, feed: Mapping[tf.Tensor, Any] | None = None) -> Any:
        """A run of this rank's own. It goes past the hooks, which would fire unevenly."""
        return self._monitored.run_step_fn(
            lambda step_context: step_context.session.run(fetches, feed)
        )

    def values(self, variables: dict[str, tf.Variable]) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self.run(variables).items()}


@contextmanager
def open_session(
    job: Job, values: dict[str, np.ndarray], hooks: Sequence[tf.train.SessionRunHook] = ()
) -> Iterator[Session]:
    """A session on the default graph. It empties `values`, which replace initialisers by name."""
    initial = {
        variable.initializer.inputs[1]: values.pop(variable.op.name)
        for variable in tf.global_variables()
        if variable.op.name in values
    }
    scaffold = tf.train.Scaffold(
        init_feed_dict=initial,
        # The defaults build ops for every variable, to save and check what we never ask them to.
        saver=tf.train.Saver([], allow_empty=True),
        ready_op=tf.constant([], tf.string),
        ready_for_local_init_op=tf.constant([], tf.string),
    )
    try:
        with noticing_lost_ranks():
            monitored = tf.train.MonitoredTrainingSession(
                scaffold=scaffold,
                hooks=[_OnlyOnce(), *job.cluster.hooks(), *hooks],
                config=job.cluster.session_config(job.settings.xla),
            )
        initial.clear()
        # Not `with monitored`, which would take an OutOfRangeError for the end of training.
        try:
            yield Session(monitored)
        finally:
            monitored.close()
    except (tf.errors.ResourceExhaustedError, MemoryError):
        raise UserError(_out_of_memory_advice(job)) from None


class _OnlyOnce(tf.train.SessionRunHook):
    """After an AbortedError or UnavailableError, TensorFlow would start again on new variables."""

    _created = False

    def after_create_session(self, session: tf.Session, coord: tf.train.Coordinator) -> None:
        if self._created:
            raise RuntimeError(
                "TensorFlow aborted the session and lost its variables. "
                "The same command resumes from the last checkpoint."
            )
        self._created = True


def _out_of_memory_advice(job: Job) -> str:
    size = min(job.micro_batch, job.settings.n_batch)
    mends = [f"--micro_batch {size // 2} (the batch stays the same)"] if size > 1 else []
    mends += [] if job.settings.recompute else ["--recompute"]
    mends.append("a smaller --max_seq_length")
    return f"out of memory with --micro_batch {job.micro_batch}. Try {', or '.join(mends)}."
