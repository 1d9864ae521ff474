"""A MonitoredTrainingSession that starts from rank 0's values, and fails instead of restarting."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.cluster import noticing_lost_ranks
from mrc.training.job import Job
from mrc_base.errors import UserError
from optimizations.state import initial_values


class Session:
    def __init__(self, monitored: tf.train.MonitoredSession, has_user_hooks: bool) -> None:
        self._monitored, self.has_user_hooks = monitored, has_user_hooks

    def run_step(self, fetches: object, feed: Mapping[tf.Tensor, np.ndarray]) -> Any:
        """Make a run that every rank makes, and that the hooks see."""
        with noticing_lost_ranks():
            return self._monitored.run(fetches, feed)

    def run(self, fetches: object, feed: Mapping[tf.Tensor, np.ndarray] | None = None) -> Any:
        """Make a run on this rank alone. It bypasses the hooks, which would fire unevenly."""
        return self._monitored.run_step_fn(
            lambda step_context: step_context.session.run(fetches, feed)
        )

    def values(self, variables: Mapping[str, tf.Tensor]) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self.run(variables).items()}


class KeptSession(tf.Session):
    """Outlives each MonitoredSession that borrows it, and so keeps XLA's compiled programs."""

    def close(self) -> None:
        pass

    def release(self) -> None:
        super().close()


@contextmanager
def open_session(
    job: Job,
    values: dict[str, np.ndarray],
    hooks: Sequence[tf.train.SessionRunHook] = (),
    kept: KeptSession | None = None,
) -> Iterator[Session]:
    """Initialise the default graph's variables, in the `kept` session or a new one.

    `values` replace initialisers by name, and are removed from their dict to free the memory.
    """
    starts = initial_values()
    initial = {starts[name]: values.pop(name) for name in starts if name in values}
    all_hooks = [_OnlyOnce(), *job.cluster.hooks(), *hooks]
    try:
        with noticing_lost_ranks():
            if kept:
                monitored = tf.train.MonitoredSession(_Lender(kept, initial), all_hooks)
            else:
                config = job.cluster.session_config(bool(job.settings.xla))
                monitored = tf.train.MonitoredTrainingSession(
                    scaffold=_scaffold(initial), hooks=all_hooks, config=config
                )
        initial.clear()
        # Not `with monitored`, which would take an OutOfRangeError for the end of training.
        try:
            yield Session(monitored, has_user_hooks=bool(hooks))
        finally:
            monitored.close()
    except (tf.errors.ResourceExhaustedError, MemoryError):
        raise out_of_memory(job) from None


def out_of_memory(job: Job) -> UserError:
    size = min(job.micro_batch, job.settings.n_batch)
    remedies = [f"--micro_batch {size // 2} (the batch stays the same)"] if size > 1 else []
    remedies += [] if job.settings.recompute or job.settings.xla else ["--recompute"]
    remedies.append("a smaller --max_seq_length")
    return UserError(
        f"out of memory with --micro_batch {job.micro_batch}. Try {', or '.join(remedies)}."
    )


def _scaffold(initial: Mapping[tf.Tensor, np.ndarray]) -> tf.train.Scaffold:
    return tf.train.Scaffold(
        init_feed_dict=initial,
        # The defaults build ops for every variable, to save and check what we never ask them to.
        saver=tf.train.Saver([], allow_empty=True),
        ready_op=tf.constant([], tf.string),
        ready_for_local_init_op=tf.constant([], tf.string),
    )


class _Lender(tf.train.SessionCreator):
    """Resets a kept session's variables. It leaves the graph open, for the next seed's hooks."""

    def __init__(self, kept: KeptSession, initial: Mapping[tf.Tensor, np.ndarray]) -> None:
        self._kept, self._initial = kept, initial

    def create_session(self) -> tf.Session:
        variables = tf.variables_initializer([*tf.global_variables(), *tf.local_variables()])
        self._kept.run([variables, tf.tables_initializer()], self._initial)
        return self._kept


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
