"""Run the network over a split, with every rank taking a share."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import tensorflow.compat.v1 as tf

from models.weights.names import among_layers
from models.weights.pretrained import LoadedWeights, load_weights
from mrc.inference.outputs import are_finite, window_outputs
from mrc.runs.seed_folder import SeedFolder
from mrc.tasks.base import Outputs
from mrc.training.graph import PredictionGraph
from mrc.training.job import Job
from mrc.training.session import Session, open_session
from mrc_base.errors import Diverged
from mrc_base.files import PathLike
from mrc_base.log import log


def predict(
    job: Job,
    split: str,
    graph: PredictionGraph,
    session: Session,
    between_batches: Callable[[], None] = lambda: None,
) -> Outputs:
    store = job.splits[split]

    def run(windows: np.ndarray) -> dict[str, np.ndarray]:
        between_batches()
        return session.run(graph.outputs, graph.feed(store, windows))

    lengths = store.lengths[np.arange(len(store))]
    outputs = window_outputs(lengths, job.micro_batch, run, job.cluster, split, job.settings.xla)
    if not all(map(are_finite, outputs.values())):  # every rank has them all, so all stop
        precision = job.settings.precision
        other = ", or --precision bfloat16 or float32" if precision == "float16" else ""
        raise Diverged(
            f"{split}: the logits are not finite in {precision}. Try a lower --lr{other}."
        )
    return outputs


def outputs_of_best(job: Job, folder: SeedFolder, split: str) -> Outputs:
    with tf.Graph().as_default():
        graph = PredictionGraph(job)
        values = weights_for(job, graph, folder.best).values if job.cluster.is_chief else {}
        with open_session(job, values) as session:
            return predict(job, split, graph, session)


def outputs_of_start(job: Job, seed: int, split: str) -> Outputs:
    """Those of the model that a seed starts from."""
    values: dict[str, np.ndarray] = {}  # stays on rank 0: the broadcast hook passes them on

    def load() -> None:
        assert job.model.weights
        values.update(starting_weights(job, graph, job.model.weights))
        job.require_same_model()

    with tf.Graph().as_default():
        tf.set_random_seed(seed)  # for any part of the head that is new
        graph = PredictionGraph(job)
        job.cluster.from_chief(load)
        with open_session(job, values) as session:
            return predict(job, split, graph, session)


def answer_test_questions(job: Job, folder: SeedFolder, tuned: dict[str, float]) -> dict[str, Any]:
    """Write the best model's test predictions, and return their scores if there are labels."""
    outputs = outputs_of_best(job, folder, "test")

    def write_and_score() -> dict[str, Any]:
        evaluation = job.task.evaluate(job.splits["test"], outputs, job.settings, tuned)
        folder.write_test_predictions(evaluation.files)
        return evaluation.scores

    return job.cluster.from_chief(write_and_score)


def starting_weights(job: Job, graph: PredictionGraph, path: PathLike) -> dict[str, np.ndarray]:
    """Those of the model that a run starts from, in which --layers have other numbers."""
    stored_as = {name: among_layers(name, job.settings.layers) for name in graph.weights}
    shapes = {stored_as[name]: tuple(x.shape.as_list()) for name, x in graph.weights.items()}
    loaded = load_weights(path, shapes, job.task.head)
    if not (job.settings.num_layers or job.settings.layers):
        loaded.require_every_layer(job.model.config)
    log.info(loaded.summary())
    return {name: loaded.values[old] for name, old in stored_as.items() if old in loaded.values}


def weights_for(job: Job, graph: PredictionGraph, path: PathLike) -> LoadedWeights:
    shapes = {name: tuple(weight.shape.as_list()) for name, weight in graph.weights.items()}
    return load_weights(path, shapes, job.task.head)
