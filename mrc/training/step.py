"""One step: this rank's share of the micro-batches, one update, and what an overflow leads to."""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np

from mrc.runs.progress import Progress
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import Job
from mrc.training.session import Session
from mrc_base.errors import Diverged
from mrc_base.log import log
from optimizations.loss_scale import LOWEST_SCALE
from preprocess.windows.batches import BatchPlan, micro_batches

MOST_SKIPPED_IN_A_ROW = 10


class Update(NamedTuple):
    applied: bool
    loss: float
    lr: float
    loss_scale: float  # that of the next attempt
    grad_norm: float


class Stepper:
    def __init__(
        self,
        job: Job,
        plan: BatchPlan,
        graph: TrainingGraph,
        session: Session,
        interrupts: Interrupts,
    ) -> None:
        self._job, self._plan, self._graph = job, plan, graph
        self._session, self._interrupts = session, interrupts
        self._lengths = job.splits["train"].lengths

    def advance(self, progress: Progress) -> Update:
        """Make one update. A batch that overflows is tried at a lower scale, if there is one."""
        started, skipped_before = time.perf_counter(), progress.skipped_batches
        while True:
            index = progress.step + progress.skipped_batches
            update = self._attempt(index)
            if update.applied:
                break
            self._after_overflow(update, progress, progress.skipped_batches - skipped_before)
        progress.step += 1
        progress.tokens += int(self._lengths[self._plan.batch(index)].sum())
        progress.train_seconds += time.perf_counter() - started
        return update

    def _attempt(self, index: int) -> Update:
        graph, optimizer = self._graph, self._graph.optimizer
        batch = self._plan.batch(index)
        cut = micro_batches(batch, self._lengths, self._job.micro_batch, self._job.settings.xla)
        pieces = list(enumerate(cut))
        weights = 1 / np.maximum(self._job.splits["train"].loss_counts(batch), 1)
        feeds = [
            graph.training_feed(windows, weights, index, place)
            for place, windows in self._job.cluster.share(pieces)
        ]
        # An idle rank must still join the all-reduce. It brings the shortest window, weighted 0.
        *earlier, last = feeds or [graph.training_feed(cut[-1][-1:], 0 * weights, index, 0)]
        for feed in earlier:
            self._interrupts.check()
            self._session.run(optimizer.accumulate_op, feed)
        self._interrupts.check()
        figures = [
            optimizer.loss,
            optimizer.learning_rate,
            optimizer.loss_scale,
            optimizer.gradient_norm,
        ]
        _, updated, values = self._session.run_step(
            [optimizer.train_op, optimizer.updated, figures], last
        )
        return Update(bool(updated), *np.array(values).tolist())

    def _after_overflow(self, update: Update, progress: Progress, skipped: int) -> None:
        settings, step = self._job.settings, progress.step + 1
        if settings.precision != "float16":
            raise Diverged(
                f"step {step}: the loss or its gradient is not finite in {settings.precision}. "
                "Try a lower --lr or a longer --warmup_rate."
            )
        # A lower scale cannot help where the loss itself has overflowed.
        scale_may_fall = settings.dynamic_loss_scale and update.loss_scale > LOWEST_SCALE
        if scale_may_fall and np.isfinite(update.loss):
            log.info(f"step {step} overflowed; trying again at loss scale {update.loss_scale:g}")
        elif skipped < MOST_SKIPPED_IN_A_ROW:
            progress.skipped_batches += 1
            log.warning(f"step {step} overflowed, so its batch is skipped")
        else:
            mend = "--lr" if settings.dynamic_loss_scale else "--loss_scale (0 is dynamic)"
            raise Diverged(
                f"step {step}: float16 keeps overflowing at loss scale {update.loss_scale:g}. "
                f"Try a lower {mend}, or --precision bfloat16 or float32."
            )
