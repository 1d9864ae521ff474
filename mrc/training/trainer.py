"""The trainer: a run, its seeds, their folds, and the loop. Every rank runs it; rank 0 writes.

Evaluation, checkpoints, early stopping, logging and the trackers are in callbacks/.
"""

from __future__ import annotations

import gc
import platform
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from typing import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.registry import CALLBACKS
from mrc.resolve import Hardware
from mrc.runs.files import LOG, RESULTS, recording_warnings
from mrc.runs.folders import RunFolder, SeedFolder
from mrc.runs.progress import Progress
from mrc.runs.results import summarise
from mrc.runs.resume import RunIdentity, folder_for, prepare_folder, record_run
from mrc.settings import Settings
from mrc.training.callbacks.base import UPDATE_FIGURES, Callback, TrainerState
from mrc.training.callbacks.evaluation import (
    CheckpointCallback,
    EarlyStoppingCallback,
    EvaluationCallback,
)
from mrc.training.callbacks.reporting import MetricsCallback, ProgressBarCallback
from mrc.training.callbacks.trackers import TrackersCallback
from mrc.training.compilation import SharedGraph, compiling, training_graph
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import Job
from mrc.training.prediction import score_out_of_fold, with_baseline, with_test_scores
from mrc.training.session import open_session
from mrc.training.step import Stepper
from mrc_base import __version__
from mrc_base.files import JsonObject, read_json, write_json
from mrc_base.log import also_logging_to, log
from preprocess.windows.batches import BatchPlan


def train(job: Job) -> RunFolder:
    """Train each seed that has not finished. results.json then lists all the folder's seeds."""
    cluster, folder = job.cluster, folder_for(RunIdentity(job.settings, job.model, job.hashes))
    with ExitStack() as held:
        requested, hardware = job, job.hardware()
        settings = cluster.from_chief(lambda: _open_run(requested, hardware, folder, held))
        job = replace(job, settings=settings)
        results = cluster.from_chief(lambda: _finished_seeds(folder))
        waiting = [seed for seed in job.settings.seed if seed not in results]
        if not waiting:
            log.info("Every seed is finished already; --overwrite would train them again")
        for seed in list(results):
            results[seed] = with_test_scores(job, folder.seed(seed), results[seed])

        if waiting and not job.folds:  # folds have their own windows, and so their own targets
            job = job.with_distillation()
        shared = None
        if waiting and settings.xla:
            tried = job.of_fold(1).with_distillation() if job.folds else job
            working, shared = held.enter_context(compiling(tried, requested))
            job = replace(job, settings=working)
            if working != settings:
                cluster.from_chief(lambda: _record(job, working, folder, resumed={}))
        train_one = cross_validate if job.folds else train_seed
        resume_step = job.settings.resume_step  # of the seed that was under way, which goes first
        for seed in cluster.from_chief(lambda: _checkpointed_first(folder, waiting)):
            result = train_one(job, seed, folder.seed(seed), resume_step, shared)
            results[seed] = with_test_scores(job, folder.seed(seed), result)
            if cluster.is_chief and not job.settings.save_best:
                folder.seed(seed).remove_models()
            _write_results(job, folder, results)
            resume_step = None
        _write_results(job, folder, results)
    return folder


def cross_validate(
    job: Job, seed: int, folder: SeedFolder, resume_step: int | None, shared: SharedGraph | None
) -> JsonObject:
    """Train a model for each fold, and score the whole training data as if it had been dev."""
    steps = sum(job.of_fold(fold).batch_plan(seed).steps for fold in job.folds)
    job.cluster.from_chief(lambda: folder.write_plan(steps))
    results = {}
    for fold in job.folds:
        results[fold] = job.cluster.from_chief(folder.fold(fold).result)
        if not results[fold]:
            fold_job = job.of_fold(fold).with_distillation()
            results[fold] = train_seed(fold_job, seed, folder.fold(fold), resume_step, shared)
            resume_step = None
    return score_out_of_fold(job, seed, folder, results)


def train_seed(
    job: Job, seed: int, folder: SeedFolder, resume_step: int | None, shared: SharedGraph | None
) -> JsonObject:
    """Train one seed or fold, from its checkpoint or the starting model, and return its result."""
    plan, label, cluster = job.batch_plan(seed), job.name_of(seed), job.cluster
    values: dict[str, np.ndarray] = {}  # stays on rank 0: the broadcast hook passes them on

    gc.collect()  # a graph is full of cycles, so the last seed's would linger
    with training_graph(job, seed, plan.steps, shared) as graph:
        progress, has_head = cluster.from_chief(
            lambda: _restore(job, plan, graph, folder, resume_step, values)
        )
        if shared and cluster.is_chief:
            shared.add_new_weights(job, seed, values)
        state = TrainerState(
            job.settings, job.task, job.fold, folder.path, cluster.is_chief, plan, progress
        )
        users: list[Callback] = [CALLBACKS[name]() for name in job.settings.callbacks]
        hooks = [hook for callback in users for hook in callback.hooks()]
        hooks += [_StopRequests(state)] if hooks else []

        kept = shared.session if shared else None
        with open_session(job, values, hooks, kept) as session, Interrupts() as interrupts:
            # An evaluation may be interrupted, and a resumed run does not end that step again.
            # So all that logs at the end of a step comes before it, and the checkpoint comes last.
            callbacks = [
                TrackersCallback(),
                MetricsCallback(label, folder, progress),
                ProgressBarCallback(label),
                *users,
                EvaluationCallback(
                    job, plan, graph, session, folder, progress, interrupts, has_head
                ),
                EarlyStoppingCallback(progress),
                CheckpointCallback(plan, graph, session, folder, progress),
            ]
            with state.running(callbacks):
                if plan.steps:  # with none, there may be no training data
                    _loop(job, Stepper(job, plan, graph, session, interrupts), progress, state)
                interrupts.check()

    result = progress.result(seed)
    if cluster.is_chief:
        if "dev" in job.splits and not job.fold:
            result = with_baseline(job, result, read_json(folder.path / "predictions.json"))
        folder.finish(result)
    return result


def _loop(job: Job, stepper: Stepper, progress: Progress, state: TrainerState) -> None:
    while True:
        # A user's callback may ask on one rank only, and the others would wait for it for ever.
        if job.settings.callbacks and any(job.cluster.gather(state.stop_requested)):
            state.stop()
        if state.is_last_step or state.should_stop:
            return
        update = stepper.advance(progress)
        state.loss = update.loss
        state.update = {name: getattr(update, name) for name in UPDATE_FIGURES}
        state.notify("on_step_end")


def _restore(
    job: Job,
    plan: BatchPlan,
    graph: TrainingGraph,
    folder: SeedFolder,
    resume_step: int | None,
    values: dict[str, np.ndarray],
) -> tuple[Progress, bool]:
    """Fill `values` from a checkpoint, or else from the starting model.

    Return the progress so far, and whether training starts from a model with a trained head.
    """
    checkpoint = folder.rewind(resume_step)
    folder.write_plan(plan.steps, job.settings.release.start_competes and not job.fold)
    if checkpoint:
        step = checkpoint.progress.step
        log.info(f"Resuming {job.name_of(plan.seed)} at step {step} of {plan.steps}")
        values.update(checkpoint.state)
        return checkpoint.progress, False
    if not job.model.weights:
        return Progress(), False
    values.update(job.starting_weights(graph.weights))
    averages = graph.optimizer.averages  # these are what is scored, at step 0 too
    values.update({averages[name].op.name: values[name] for name in averages if name in values})
    job.require_same_model()
    if not (plan.steps or values.keys() >= graph.weights.keys()):
        log.warning(f"{job.model.name}: has no trained head, so its answers are random")
    # A part is enough: a reader may gain yes and no, and a masked LM a next-sentence head.
    head = [name for name in graph.weights if not name.startswith("bert/")]
    return Progress(), any(name in values for name in head)


class _StopRequests(tf.train.SessionRunHook):
    """Passes on the `request_stop` of the hooks before it. The session would only raise."""

    def __init__(self, state: TrainerState) -> None:
        self._state = state

    def after_run(self, run_context: tf.train.SessionRunContext, run_values: object) -> None:
        if run_context.stop_requested:
            self._state.stop()


# The run's folder


def _open_run(job: Job, hardware: Hardware, folder: RunFolder, held: ExitStack) -> Settings:
    """Lock the folder and log to it until `held` closes. Store and return the final settings."""
    held.enter_context(folder.locked())
    resumed = prepare_folder(folder, RunIdentity(job.settings, job.model, job.hashes))
    settings = job.settings_for(hardware, resumed, folder.path)
    _record(job, settings, folder, resumed)
    held.enter_context(
        also_logging_to({folder.path / (settings.log_file or LOG), folder.path / LOG})
    )
    held.enter_context(recording_warnings(folder.path))
    cluster = job.cluster
    device = f"{cluster.threads} CPU thread(s)" if cluster.gpu is None else "one GPU"
    log.info(
        f"Training in {settings.precision} on {cluster.size} rank(s) with {device} each; "
        f"batches of {settings.n_batch} in micro-batches of {settings.micro_batch}\n"
        f"Run folder: {folder.path}"
    )
    return settings


def _record(job: Job, settings: Settings, folder: RunFolder, resumed: JsonObject) -> None:
    run = RunIdentity(settings, job.model, job.hashes)
    record_run(folder, run, resumed, _provenance(job), job.data_report)


def _provenance(job: Job) -> dict[str, object]:
    packages = ["tensorflow", "numpy", "tokenizers", *(["horovod"] if job.cluster.hvd else [])]
    versions = {name: import_module(name).__version__ for name in packages}
    return {
        "ranks": job.cluster.size,
        "versions": {"run-mrc": __version__, "python": platform.python_version(), **versions},
        **({"model_revision": job.model.revision} if job.model.revision else {}),
    }


def _finished_seeds(folder: RunFolder) -> dict[int, JsonObject]:
    finished = folder.finished()
    for seed in finished:
        folder.seed(seed).tidy()  # a kill may have come between the result and this
    return finished


def _checkpointed_first(folder: RunFolder, seeds: Sequence[int]) -> list[int]:
    def has_checkpoints(seed: int) -> bool:
        return any(each.checkpoints.steps() for each in folder.seed(seed).trainings())

    return sorted(seeds, key=has_checkpoints, reverse=True)


def _write_results(job: Job, folder: RunFolder, results: dict[int, JsonObject]) -> None:
    asked = [seed for seed in job.settings.seed if seed in results]
    ordered = [results[seed] for seed in [*sorted(results.keys() - set(asked)), *asked]]
    summary = summarise(job.settings, job.task.metrics, ordered)
    job.cluster.from_chief(lambda: write_json(folder.path / RESULTS, summary))
