"""Train one seed, or one fold of it, from its checkpoint or the starting model to its result."""

from __future__ import annotations

import gc
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from mrc.runs.progress import Progress
from mrc.runs.results import highest_scoring
from mrc.runs.seed_folder import SeedFolder
from mrc.runs.shortfalls import shortfalls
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
        """And whether that is a trained model, which has the task's head or a part of it."""
        checkpoint = folder.rewind(resume_step)
        progress = checkpoint.progress if checkpoint else Progress()
        start_competes = job.settings.release.start_competes and not job.fold
        folder.note_planned_steps(plan.steps, start_competes)
        if checkpoint:
            log.info(f"Resuming {who} at step {checkpoint.progress.step} of {plan.steps}")
            values.update(checkpoint.state)
        if checkpoint or not job.model.weights:
            return progress, False
        values.update(starting_weights(job, graph, job.model.weights))
        averages = graph.optimizer.averages  # what is scored, at step 0 too
        values.update({averages[name].op.name: values[name] for name in averages if name in values})
        job.require_same_model()
        if not (plan.steps or values.keys() >= graph.weights.keys()):
            log.warning(f"{job.model.name}: has no trained head, so its answers are random")
        # A part is enough: a reader may gain yes and no, and a masked LM a next-sentence head.
        head = [name for name in graph.weights if not name.startswith("bert/")]
        return progress, any(name in values for name in head)

    gc.collect()  # a graph is full of cycles, so the last seed's would linger
    with tf.Graph().as_default():
        graph = TrainingGraph(job, seed, plan.steps)
        progress, is_trained = job.cluster.from_chief(starting_point)
        with open_session(job, values) as session:
            Loop(job, plan, graph, session, folder, progress, score_start=is_trained).run()
    result = progress.result(seed)
    if job.cluster.is_chief:
        if "dev" in job.splits and not job.fold:
            result = judged(job, result, read_json(folder.path / "predictions.json"))
        folder.finish(result)
    return result


def judged(job: Job, result: Mapping[str, Any], predictions: Mapping[str, Any]) -> dict[str, Any]:
    """A seed's result with the best trivial baseline on dev. Warn where the seed falls short."""
    task, dev = job.task, job.splits["dev"]
    trivial = [
        {"name": name, **{metric: scores[metric] for metric in task.metrics}}
        for name, scores in task.baselines(dev).items()
    ]
    result = {**result, **({"baseline": highest_scoring(trivial, task.metrics)} if trivial else {})}
    for shortfall in shortfalls(result, task.metrics):
        log.warning(shortfall)
    task.data.warn_of_habits(job.name_of(result["seed"]), dev, predictions)
    return result
