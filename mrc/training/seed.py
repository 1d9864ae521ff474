"""Train one seed, or one fold of it, from its checkpoint or the starting model to its result."""

from __future__ import annotations

import gc
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.runs.progress import Progress
from mrc.runs.results import highest_scoring
from mrc.runs.seed_folder import SeedFolder
from mrc.training.graph import TrainingGraph
from mrc.training.job import Job
from mrc.training.loop import Loop
from mrc.training.prediction import starting_weights
from mrc.training.session import open_session
from mrc_base.files import read_json
from mrc_base.log import log


def train_seed(job: Job, seed: int, folder: SeedFolder, resume_step: int | None) -> dict[str, Any]:
    plan, who = job.batch_plan(seed), job.name_of(seed)
    values: dict[str, np.ndarray] = {}  # stays on rank 0: the broadcast hook passes them on

    def starting_point() -> tuple[Progress, bool]:
        """And whether that is a trained model, which has every weight of the task's."""
        checkpoint = folder.rewind(resume_step)
        folder.note_planned_steps(plan.steps)
        if checkpoint:
            log.info(f"Resuming {who} at step {checkpoint.progress.step} of {plan.steps}")
            values.update(checkpoint.state)
            return checkpoint.progress, False
        if not job.model.weights:
            return Progress(), False
        values.update(starting_weights(job, graph, job.model.weights))
        averages = graph.optimizer.averages  # what is scored, at step 0 too
        values.update({averages[name].op.name: values[name] for name in averages if name in values})
        job.require_same_model()
        is_trained = values.keys() >= graph.weights.keys()
        if not (is_trained or plan.steps):
            log.warning(f"{job.model.name}: has no trained head, so its answers are random")
        return Progress(), is_trained

    gc.collect()  # a graph is full of cycles, so the last seed's would linger
    with tf.Graph().as_default():
        graph = TrainingGraph(job, seed, plan.steps)
        progress, is_trained = job.cluster.from_chief(starting_point)
        with open_session(job, values) as session:
            Loop(job, plan, graph, session, folder, progress, score_start=is_trained).run()
    result = progress.result(seed)
    if job.cluster.is_chief:
        _warn_of_no_gain(job, who, result)
        if "dev" in job.splits and not job.fold:
            predictions = read_json(folder.path / "predictions.json")
            job.task.data.warn_of_habits(who, job.splits["dev"], predictions)
        folder.finish(result)
    return result


def _warn_of_no_gain(job: Job, who: str, result: Mapping[str, Any]) -> None:
    start, metrics = result.get("start"), job.task.metrics
    if start and highest_scoring([start, result], metrics) is start:
        before, after = (
            ", ".join(f"{name.upper()} {scores[name]:.2f}" for name in metrics)
            for scores in (start, result)
        )
        log.warning(
            f"{who} does not beat the model that it started from: {after} against {before} at "
            f"step 0. Keep {job.model.name}, or try a lower --lr."
        )
