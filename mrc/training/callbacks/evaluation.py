"""The callbacks that decide what is kept: evaluation, early stopping and checkpoints."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from models.weights.folder import write_model_folder
from mrc.runs.files import BEST, write_predictions
from mrc.runs.folders import SeedFolder
from mrc.runs.progress import Progress
from mrc.tasks.base import Calibration, Outputs, Scores
from mrc.training.callbacks.base import Callback, TrainerState
from mrc.training.card import training_card
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import Job
from mrc.training.prediction import predict
from mrc.training.session import Session
from mrc_base.errors import Interrupted, RankLost, UserError
from mrc_base.log import log
from preprocess.windows.batches import BatchPlan

SECONDS_BETWEEN_CHECKPOINTS = 15 * 60


def ends_eval_period(plan: BatchPlan, step: int, eval_epochs: float) -> bool:
    """Whether this step passed a multiple of --eval_epochs."""
    if step == 0 or eval_epochs == 0:
        return False
    before, after = (plan.epochs_after(steps) / eval_epochs for steps in (step - 1, step))
    return math.floor(before + 1e-9) < math.floor(after + 1e-9)


@dataclass
class EvaluationCallback(Callback):
    """Scores dev every --eval_epochs and at the end, and keeps the best model in best/.

    All ranks predict, and rank 0 scores and writes. With no dev data the last model is kept.
    """

    job: Job
    plan: BatchPlan
    graph: TrainingGraph
    session: Session
    folder: SeedFolder
    progress: Progress
    interrupts: Interrupts
    evaluates_start: bool  # at step 0, since the starting model has a trained head

    def on_train_begin(self, state: TrainerState) -> None:
        self.on_step_end(state)  # a resumed run may have been interrupted while evaluating

    def on_step_end(self, state: TrainerState) -> None:
        if self._is_due(state):
            self._evaluate(state, self._may_keep(state))

    def on_train_end(self, state: TrainerState) -> None:
        was_candidate = state.step == self.progress.evaluated_step and self._may_keep(state)
        if state.stop_requested and not was_candidate:
            self._evaluate(state, may_keep=True)

    def _is_due(self, state: TrainerState) -> bool:
        if state.step == self.progress.evaluated_step:
            return False
        periodic = ends_eval_period(self.plan, state.step, state.settings.eval_epochs)
        wanted = periodic if state.step else self.evaluates_start
        return state.is_last_step or ("dev" in self.job.splits and wanted)

    def _may_keep(self, state: TrainerState) -> bool:
        """A fold keeps only its last step, since its held-out examples must not pick its model."""
        competes = state.step > 0 or state.settings.release.start_competes
        return state.is_last_step or (competes and not state.fold)

    def _evaluate(self, state: TrainerState, may_keep: bool) -> None:
        job, outputs, scored = self.job, None, None
        if "dev" in job.splits:
            outputs = predict(job, "dev", self.graph, self.session, self.interrupts.check)
        if state.is_chief:
            scored = self._score_and_keep(state, outputs, may_keep)
            # Recorded before it is sent, so that a checkpoint agrees with best/ if a rank is lost.
            self._record(state, *scored, may_keep)
        scored = job.cluster.gather(scored)[0]
        if scored and not state.is_chief:
            self._record(state, *scored, may_keep)

    def _score_and_keep(
        self, state: TrainerState, outputs: Outputs | None, may_keep: bool
    ) -> tuple[Scores, Calibration]:
        job = self.job
        if outputs:
            evaluation = job.task.evaluate(job.splits["dev"], outputs, job.settings)
            scores, calibration = evaluation.scores, evaluation.calibration
            files = evaluation.predictions.files()
        else:
            scores, calibration, files = {}, self._starting_calibration(), {}
        if may_keep and self.progress.is_best(scores, job.task.metrics):
            weights = self.session.values(self.graph.weights)
            saved = {**job.settings.saved_with_model(), **calibration}
            card = training_card(job, state.seed, state.step, state.max_steps, scores)
            with self.folder.new_best() as draft:
                write_model_folder(
                    draft / BEST, job.config, weights, job.tokenizer, saved, job.task.head, card
                )
                write_predictions(draft, files)
        return scores, calibration

    def _starting_calibration(self) -> dict[str, float]:
        """Return the starting model's calibration, which holds only if no step is trained."""
        saved = {} if self.plan.steps else self.job.model.saved_settings()
        names = self.job.task.calibrated
        return {name: saved[name] for name in names if saved.get(name) is not None}

    def _record(
        self, state: TrainerState, scores: Scores, calibration: Calibration, may_keep: bool
    ) -> None:
        task, progress = self.job.task, self.progress
        is_new, progress.evaluated_step = progress.evaluated_step != state.step, state.step
        if may_keep:
            progress.record_evaluation(scores, calibration, task.metrics)
        if state.step == 0 and not state.is_last_step:
            progress.start = dict(scores)
        if scores and is_new:
            names = (*task.metrics, *task.also_logged)
            logged = {name: scores[name] for name in names if name in scores}
            state.add_record({**logged, **calibration})
            state.notify("on_evaluate", scores)


@dataclass
class EarlyStoppingCallback(Callback):
    """Stops after --patience evaluations with no gain. Every rank has the scores to decide."""

    progress: Progress

    def on_train_begin(self, state: TrainerState) -> None:
        self.on_step_end(state)

    def on_step_end(self, state: TrainerState) -> None:
        patience = state.settings.patience
        if patience is None or state.is_last_step:
            return
        if self.progress.evaluations_since_best >= patience:
            log.info(f"Stopping early at step {state.step}: no gain in {patience} evaluations")
            state.should_stop = True


@dataclass
class CheckpointCallback(Callback):
    """Saves a checkpoint on rank 0, at intervals and when training is interrupted or fails."""

    plan: BatchPlan
    graph: TrainingGraph
    session: Session
    folder: SeedFolder
    progress: Progress
    _saved_step: int = field(init=False)
    _saved_time: float = field(init=False)

    def __post_init__(self) -> None:
        self._saved_step, self._saved_time = self.progress.step, time.monotonic()

    def on_step_end(self, state: TrainerState) -> None:
        if not (state.is_last_step or state.should_stop) and self._is_due(state):
            self._save(state)

    def on_failure(self, state: TrainerState, error: BaseException) -> None:
        # An abandoned step has changed nothing, and rank 0 needs no other rank to save. A request
        # to stop is not stored, so the resumed run must repeat the step at which it was made.
        if isinstance(error, (Interrupted, RankLost, UserError)) and not state.stop_requested:
            self._save(state)

    def _is_due(self, state: TrainerState) -> bool:
        settings = state.settings
        if settings.save_steps:
            return state.step % settings.save_steps == 0
        overdue = time.monotonic() - self._saved_time >= SECONDS_BETWEEN_CHECKPOINTS
        return overdue or ends_eval_period(self.plan, state.step, settings.eval_epochs)

    def _save(self, state: TrainerState) -> None:
        if state.is_chief and state.step != self._saved_step:
            variables = self.session.values(self.graph.state)
            self.folder.save(self.progress, variables, state.settings.keep_checkpoints)
            self._saved_step, self._saved_time = state.step, time.monotonic()
            log.debug(f"Saved step {state.step} in {self.folder.checkpoints.folder}")
