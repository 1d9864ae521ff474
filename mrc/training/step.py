"""One step: this rank's share of the micro-batches, one update, and what an overflow leads to."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from mrc import machine
from mrc.runs.progress import Progress
from mrc.training.graph import Feed, TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import Job
from mrc.training.session import Session
from mrc_base.errors import Diverged
from mrc_base.log import log
from optimizations.loss_scale import LOWEST_SCALE
from optimizations.tf_optimization import Update
from preprocess.windows.batches import BatchPlan, FewShapes, micro_batches

MOST_SKIPPED_IN_A_ROW = 10


class Feeder:
    """Turns a step's batch into the feeds of this rank's micro-batches."""

    def __init__(self, job: Job, graph: TrainingGraph) -> None:
        self._job, self._graph, self._train = job, graph, job.splits["train"]
        if job.settings.xla:
            sizes = job.settings.max_seq_length, job.settings.n_batch, job.micro_batch
            self._shapes = FewShapes(self._train, *sizes, job.cluster.size)

    def feeds(self, batch: np.ndarray, index: int) -> list[Feed]:
        """An idle rank must still join the all-reduce. It gets the shortest window, weighted 0."""
        graph, share = self._graph, self._job.cluster.share
        weights = 1 / np.maximum(self._train.loss_counts(batch), 1)
        if self._job.settings.xla:
            parts, shape = self._shapes.cut(batch)
            return [
                graph.compiled_feed(batch, places, weights, index, shape) for places in share(parts)
            ] or [graph.compiled_feed(batch, parts[-1][-1:], 0 * weights, index, shape)]
        sizes = self._train.item_sizes(batch)
        parts = micro_batches(batch, self._train.lengths, self._job.micro_batch, sizes)
        return [
            graph.training_feed(windows, weights, index, place)
            for place, windows in share(list(enumerate(parts)))
        ] or [graph.training_feed(parts[-1][-1:], 0 * weights, index, 0)]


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
        self._lengths, self._feeder = job.splits["train"].lengths, Feeder(job, graph)
        self._prefetched: dict[int, list[Feed]] = {}  # by the batch's index
        self._is_first = True

    def advance(self, progress: Progress) -> Update:
        """Make one update. A batch that overflows is retried at a lower scale, if there is one."""
        started, skipped_before = time.perf_counter(), progress.skipped_batches
        while True:
            index = progress.step + progress.skipped_batches
            update = self._attempt(index)
            if update.applied:
                break
            self._after_overflow(update, progress, progress.skipped_batches - skipped_before)
        if self._is_first:  # which leaves behind the starting weights and the graph passes' work
            machine.release_free_memory()
            self._is_first = False
        progress.step += 1
        progress.tokens += int(self._lengths[self._plan.batch(index)].sum())
        progress.train_seconds += time.perf_counter() - started
        return update

    def _attempt(self, index: int) -> Update:
        optimizer = self._graph.optimizer
        *earlier, last = self._prefetched.get(index) or self._feeds(index)
        for feed in earlier:
            self._interrupts.check()
            self._session.run(optimizer.accumulate_op, feed)
        self._interrupts.check()
        fetches = [optimizer.train_op, optimizer.report]
        # A CPU's cores are busy, so prefetching would gain nothing. A user's hooks need this
        # thread, since the default graph is its own.
        if self._job.cluster.gpu is None or self._session.has_user_hooks:
            _, report = self._session.run_step(fetches, last)
        else:
            # The new thread takes the run: it holds the GIL first, so the GPU does not wait.
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(self._session.run_step, fetches, last)
                with suppress(Exception):  # it recurs in the next step, when this one is counted
                    self._prefetched = {index + 1: self._feeds(index + 1)}
            _, report = running.result()
        applied, *figures = report.tolist()
        return Update(bool(applied), *figures)

    def _feeds(self, index: int) -> list[Feed]:
        return self._feeder.feeds(self._plan.batch(index), index)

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
            flag = "--lr" if settings.dynamic_loss_scale else "--loss_scale (0 is dynamic)"
            raise Diverged(
                f"step {step}: float16 keeps overflowing at loss scale {update.loss_scale:g}. "
                f"Try a lower {flag}, or --precision bfloat16 or float32."
            )
