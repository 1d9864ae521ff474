"""The training loop of one seed. Every rank runs it; only rank 0 writes."""

from __future__ import annotations

import math
import time
from contextlib import nullcontext
from typing import Any, Callable, ContextManager, Mapping

import numpy as np

from models.weights.folder import write_model_folder
from mrc.runs.names import BEST
from mrc.runs.predictions import write_predictions
from mrc.runs.progress import Progress
from mrc.runs.seed_folder import SeedFolder
from mrc.tasks.base import Outputs
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import Job
from mrc.training.prediction import predict
from mrc.training.session import Session
from mrc.training.step import Stepper
from mrc.training.tracking import tracking
from mrc_base.errors import Interrupted, RankLost, UserError
from mrc_base.log import log
from mrc_base.progress_bar import progress_bar
from preprocess.windows.batches import BatchPlan

SECONDS_BETWEEN_CHECKPOINTS = 15 * 60
_BESIDE_LOSS = ("lr", "loss_scale", "grad_norm")


class Loop:
    def __init__(
        self,
        job: Job,
        plan: BatchPlan,
        graph: TrainingGraph,
        session: Session,
        folder: SeedFolder,
        progress: Progress,
        score_start: bool = False,
    ) -> None:
        self.score_start, self.label = score_start, job.name_of(plan.seed)
        self.job, self.settings, self.plan = job, job.settings, plan
        self.graph, self.session, self.folder, self.progress = graph, session, folder, progress
        self.interrupts = Interrupts()
        self.saved_step, self.saved_time = progress.step, time.monotonic()

    def run(self) -> None:
        with self.interrupts, self._tracking() as self.track:
            try:
                self._train()
                self.interrupts.check()
            except (Interrupted, RankLost, UserError):
                # An abandoned step has changed nothing, and rank 0 needs no other rank to save.
                self._save()
                raise

    def _tracking(self) -> ContextManager[Callable[[Mapping[str, Any]], None]]:
        if not self.is_chief:
            return nullcontext(lambda record: None)
        return tracking(self.settings, self.plan.seed, self.folder.path, self.progress.records)

    def _train(self) -> None:
        progress, label = self.progress, self.label
        if not self.plan.steps:  # then there may be no training data
            self._evaluate()
            return
        stepper = Stepper(self.job, self.plan, self.graph, self.session, self.interrupts)
        with progress_bar(label, self.plan.steps, "step", progress.step, self.is_chief) as bar:
            while True:
                if self._evaluation_is_due():
                    self._evaluate()
                if self._is_at_end() or self._out_of_patience():
                    self._record_losses()
                    return
                if self._checkpoint_is_due():
                    self._save()

                update = stepper.advance(progress)
                progress.unlogged_losses.append(update.loss)
                progress.last_update = {name: getattr(update, name) for name in _BESIDE_LOSS}
                if progress.step % self.settings.log_interval == 0 or self._is_at_end():
                    self._record_losses()
                bar.set_postfix_str(f"loss {update.loss:.3f}, lr {update.lr:.2e}", refresh=False)
                bar.update()

    @property
    def is_chief(self) -> bool:
        return self.job.cluster.is_chief

    def _evaluation_is_due(self) -> bool:
        step = self.progress.step
        if step == self.progress.evaluated_step:
            return False
        on_the_way = self._ends_a_period() if step else self.score_start
        return self._is_at_end() or ("dev" in self.job.splits and on_the_way)

    def _is_at_end(self) -> bool:
        return self.progress.step == self.plan.steps

    def _may_be_kept(self) -> bool:
        """Of a fold only the last step, or its own examples would choose its model."""
        competes = self.progress.step > 0 or self.settings.release.start_competes
        return self._is_at_end() or (competes and not self.job.fold)

    def _ends_a_period(self) -> bool:
        """Whether the last step passed a multiple of --eval_epochs."""
        step, period = self.progress.step, self.settings.eval_epochs
        if step == 0 or period == 0:
            return False
        before, after = (self.plan.epochs_after(steps) / period for steps in (step - 1, step))
        return math.floor(before + 1e-9) < math.floor(after + 1e-9)

    def _out_of_patience(self) -> bool:
        patience = self.settings.patience
        if patience is None or self.progress.evaluations_since_best < patience:
            return False
        log.info(f"Stopping early at step {self.progress.step}: no gain in {patience} evaluations")
        return True

    def _evaluate(self) -> None:
        job, outputs = self.job, None
        if "dev" in job.splits:
            outputs = predict(job, "dev", self.graph, self.session, self.interrupts.check)
        verdict = self._score_and_keep(outputs) if self.is_chief else None
        if verdict:  # noted before it is sent, so that a checkpoint agrees with best/ in any case
            self._note_evaluation(*verdict)
        verdict = job.cluster.gather(verdict)[0]
        if verdict and not self.is_chief:
            self._note_evaluation(*verdict)

    def _score_and_keep(self, outputs: Outputs | None) -> tuple[dict[str, float], dict[str, float]]:
        job, cross_fit = self.job, self.settings.release.cross_fits
        scores, tuned, files = (
            job.task.evaluate(job.splits["dev"], outputs, self.settings, cross_fit=cross_fit)
            if outputs
            else ({}, self._tuned_before(), {})
        )
        if self._may_be_kept() and self.progress.is_best(scores, job.task.metrics):
            weights = self.session.values(self.graph.weights)
            saved = {**self.settings.saved_with_model(), **tuned}
            with self.folder.new_best() as draft:
                write_model_folder(
                    draft / BEST, job.config, weights, job.tokenizer, saved, job.task.head
                )
                write_predictions(draft, files)
        return scores, tuned

    def _tuned_before(self) -> dict[str, float]:
        """What was fitted for the starting model still suits it, if no step has changed it."""
        saved = {} if self.plan.steps else self.job.model.saved_settings()
        return {name: saved[name] for name in self.job.task.tunable if saved.get(name) is not None}

    def _note_evaluation(self, scores: Mapping[str, float], tuned: Mapping[str, float]) -> None:
        metrics = self.job.task.metrics
        self.progress.evaluated_step = self.progress.step
        if self._may_be_kept():
            self.progress.note_evaluation(scores, tuned, metrics)
        if self.progress.step == 0 and not self._is_at_end():
            self.progress.start = dict(scores)
        if scores:
            logged = (*metrics, *self.job.task.also_logged)
            self._record(**{name: scores[name] for name in logged if name in scores}, **tuned)

    def _checkpoint_is_due(self) -> bool:
        if self.settings.save_steps:
            return self.progress.step % self.settings.save_steps == 0
        overdue = time.monotonic() - self.saved_time >= SECONDS_BETWEEN_CHECKPOINTS
        return overdue or self._ends_a_period()

    def _save(self) -> None:
        if self.is_chief and self.progress.step != self.saved_step:
            state = self.session.values(self.graph.state)
            self.folder.save(self.progress, state, self.settings.keep_checkpoints)
            self.saved_step, self.saved_time = self.progress.step, time.monotonic()
            log.debug(f"Saved step {self.saved_step} in {self.folder.checkpoints.folder}")

    def _record_losses(self) -> None:
        losses, self.progress.unlogged_losses = self.progress.unlogged_losses, []
        if losses:
            self._record(loss=float(np.mean(losses)), **self.progress.last_update)

    def _record(self, **figures: Any) -> None:
        step = self.progress.step
        record = {"step": step, **figures, "epoch": round(self.plan.epochs_after(step), 4)}
        self.progress.records.append(record)
        if self.is_chief:
            self.folder.append_metrics(record)
            self.track(record)
            shown = "  ".join(f"{name} {value:.5g}" for name, value in figures.items())
            log.info(f"{self.label}  step {step}/{self.plan.steps}  {shown}")
