"""Predict and score during a run, on all ranks: dev, the test files, and out of fold."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Callable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from models.weights.pretrained import LoadedWeights, load_weights
from mrc.inference.model import are_finite, window_outputs
from mrc.runs.files import LABEL_PROBABILITIES, write_predictions
from mrc.runs.folders import SeedFolder
from mrc.runs.results import baseline_warnings, highest_scoring, test_data_of
from mrc.tasks.base import Outputs, Result
from mrc.tasks.protocols import Reviewable, checks_of
from mrc.training.graph import PredictionGraph
from mrc.training.job import Job
from mrc.training.session import Session, open_session
from mrc_base.errors import Diverged
from mrc_base.files import JsonObject, PathLike
from mrc_base.log import log
from preprocess.windows.features import Draw, Features


def predict(
    job: Job,
    split: str,
    graph: PredictionGraph,
    session: Session,
    between_batches: Callable[[], None] = lambda: None,
) -> Outputs:
    """Run the network over a split. Each rank takes a share, and all get all the outputs."""
    features = job.splits[split]

    def run(windows: np.ndarray) -> dict[str, np.ndarray]:
        between_batches()
        return session.run(graph.outputs, graph.feed(features, windows))

    lengths = features.lengths[np.arange(len(features))]
    few_shapes = bool(job.settings.xla)
    outputs = window_outputs(lengths, job.micro_batch, run, job.cluster, split, few_shapes)
    if not all(map(are_finite, outputs.values())):  # every rank has them all, so all stop
        precision = job.settings.precision
        other = ", or --precision bfloat16 or float32" if precision == "float16" else ""
        raise Diverged(
            f"{split}: the logits are not finite in {precision}. Try a lower --lr{other}."
        )
    return outputs


def weights_for(job: Job, graph: PredictionGraph, path: PathLike) -> LoadedWeights:
    shapes = {name: tuple(weight.shape.as_list()) for name, weight in graph.weights.items()}
    return load_weights(path, shapes, job.task.head)


def with_baseline(job: Job, result: JsonObject, predictions: Mapping[str, object]) -> JsonObject:
    """Add the best trivial baseline on dev to a seed's result, and warn of a poor result."""
    metrics, checks, dev = job.task.metrics, checks_of(job.task), job.splits["dev"]
    baselines: list[JsonObject] = [
        {"name": name, **{metric: scores[metric] for metric in metrics}}
        for name, scores in checks.baselines(dev).items()
    ]
    if baselines:
        result = {**result, "baseline": highest_scoring(baselines, metrics)}
    for warning in baseline_warnings(result, metrics):
        log.warning(warning)
    checks.warn_of_collapse(job.name_of(result["seed"]), dev, predictions)
    return result


def with_test_scores(job: Job, folder: SeedFolder, result: JsonObject) -> JsonObject:
    """Predict for the test files with a seed's best model, unless it has for the same examples."""
    hashes, limit = job.hashes["test_file"], job.settings.max_test_examples
    asked = {"test_sha256": hashes, **({"max_test_examples": limit} if limit else {})}
    if not hashes or test_data_of(result) == asked:
        return result
    result = {key: result[key] for key in result if key not in ("test", *test_data_of(result))}
    if not job.cluster.from_chief(folder.best.exists):
        log.warning(f"{folder.best} is not there, so this seed cannot answer --test_file")
        return result
    outputs = _predict_with_best(job, folder, "test")

    def write_and_score() -> dict[str, float]:
        evaluation = job.task.evaluate(job.splits["test"], outputs, job.settings, result["tuned"])
        folder.write_test_predictions(evaluation.predictions.files())
        return evaluation.scores

    scores = job.cluster.from_chief(write_and_score)
    result.update({"test": scores} if scores else {}, **asked)
    if job.cluster.is_chief:
        folder.finish(result)
    return result


def score_out_of_fold(
    job: Job, seed: int, folder: SeedFolder, folds: Mapping[int, JsonObject]
) -> JsonObject:
    """Finish a seed whose `folds` have these results.

    Their outputs are calibrated and scored together, as one model's on dev would be.
    """
    task, settings, whole = job.task, job.settings, job.splits["dev"]
    outputs = _predict_out_of_fold(job, folder)
    # A trained starting model is scored on the whole too. It takes no fold's place.
    has_start = all("start" in each for each in folds.values())
    of_start = _predict_with_start(job, seed, "dev") if has_start else None

    def finish() -> JsonObject:
        evaluation = task.evaluate(whole, outputs, settings)
        scores, files = evaluation.scores, evaluation.predictions.files()
        if isinstance(task, Reviewable):
            computed = Result(task, whole, outputs, settings, evaluation.calibration)
            files[LABEL_PROBABILITIES] = task.label_probabilities(whole.examples, computed)
        with folder.new_best() as draft:
            write_predictions(draft, files)
        shown = "  ".join(f"{name} {scores[name]:.5g}" for name in task.metrics)
        log.info(f"seed {seed}  out of fold  {shown}")

        seconds = sum(each["train_seconds"] for each in folds.values())
        tokens = sum(each["train_seconds"] * each["tokens_per_second"] for each in folds.values())
        result = {
            "seed": seed,
            "step": max(each["step"] for each in folds.values()),
            **scores,
            "tuned": evaluation.calibration,
            "steps_trained": sum(each["steps_trained"] for each in folds.values()),
            "train_seconds": seconds,
            "tokens_per_second": tokens / seconds if tokens else 0.0,
            "folds": [{"fold": fold, **each} for fold, each in folds.items()],
        }
        if of_start:
            result["start"] = task.evaluate(whole, of_start, settings).scores
        result = with_baseline(job, result, evaluation.predictions.best)
        folder.finish(result)
        return result

    return job.cluster.from_chief(finish)


def _predict_out_of_fold(job: Job, folder: SeedFolder) -> Outputs:
    """Compute each window's outputs with the one model that was not trained on its example."""
    whole = job.splits["dev"]
    ids = whole.example_ids()
    outputs: dict[str, list[np.ndarray]] = defaultdict(lambda: [np.empty(0)] * len(ids))
    for fold, splits in job.folds.items():
        held_out = set(splits["dev"].example_ids())
        windows = np.flatnonzero([key in held_out for key in ids])
        fold_job = replace(job, splits={"dev": _Subset(whole, windows)})
        for name, rows in _predict_with_best(fold_job, folder.fold(fold), "dev").items():
            for window, row in zip(windows.tolist(), rows):
                outputs[name][window] = row
    return outputs


def _predict_with_best(job: Job, folder: SeedFolder, split: str) -> Outputs:
    job = job.uncompiled()
    with tf.Graph().as_default():
        graph = PredictionGraph(job)
        values = weights_for(job, graph, folder.best).values if job.cluster.is_chief else {}
        with open_session(job, values) as session:
            return predict(job, split, graph, session)


def _predict_with_start(job: Job, seed: int, split: str) -> Outputs:
    job = job.uncompiled()
    values: dict[str, np.ndarray] = {}  # stays on rank 0: the broadcast hook passes them on

    def load() -> None:
        values.update(job.starting_weights(graph.weights))
        job.require_same_model()

    with tf.Graph().as_default():
        tf.set_random_seed(seed)  # for any part of the head that is new
        graph = PredictionGraph(job)
        job.cluster.from_chief(load)
        with open_session(job, values) as session:
            return predict(job, split, graph, session)


class _Subset(Features):
    def __init__(self, whole: Features, windows: np.ndarray) -> None:
        self._whole, self._windows, self.lengths = whole, windows, whole.lengths[windows]

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        return self._whole.batch(self._windows[windows], length, draw)
