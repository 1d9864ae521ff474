"""Cross-validate one seed: train a model for each fold, then score every example out of fold."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any, Mapping

import numpy as np

from mrc.runs.names import LABEL_PROBABILITIES
from mrc.runs.predictions import write_predictions
from mrc.runs.seed_folder import SeedFolder
from mrc.tasks.base import Outputs
from mrc.training.job import Job
from mrc.training.prediction import outputs_of_best, outputs_of_start
from mrc.training.seed import judged, train_seed
from mrc.training.teaching.lessons import taught
from mrc_base.log import log
from preprocess.windows.features import Draw, Features


def cross_validate(
    job: Job, seed: int, folder: SeedFolder, resume_step: int | None
) -> dict[str, Any]:
    """The seed's folder and result then look as if the whole training data had been its dev."""
    steps = sum(job.of_fold(fold).batch_plan(seed).steps for fold in job.folds)
    job.cluster.from_chief(lambda: folder.note_planned_steps(steps))
    results = {}
    for fold in job.folds:
        results[fold] = job.cluster.from_chief(folder.fold(fold).result)
        if not results[fold]:
            own = taught(job.of_fold(fold))
            results[fold] = train_seed(own, seed, folder.fold(fold), resume_step)
            resume_step = None
    outputs = _out_of_fold(job, folder)
    # The start is scored as the folds are, on the whole. It takes no fold's place.
    is_trained = all("start" in each for each in results.values())
    of_start = outputs_of_start(job, seed, "dev") if is_trained else None
    return job.cluster.from_chief(lambda: _finish(job, seed, folder, outputs, of_start, results))


def _out_of_fold(job: Job, folder: SeedFolder) -> Outputs:
    """Each window's outputs, from the one model that was not trained on its example."""
    whole = job.splits["dev"]
    ids = job.task.data.example_ids(whole)
    outputs: Outputs = defaultdict(lambda: [np.empty(0)] * len(ids))
    for fold, splits in job.folds.items():
        held_out = set(job.task.data.example_ids(splits["dev"]))
        windows = np.flatnonzero([key in held_out for key in ids])
        asked = replace(job, splits={"dev": _SomeWindows(whole, windows)})
        for name, rows in outputs_of_best(asked, folder.fold(fold), "dev").items():
            for window, row in zip(windows.tolist(), rows):
                outputs[name][window] = row
    return outputs


def _finish(
    job: Job,
    seed: int,
    folder: SeedFolder,
    outputs: Outputs,
    of_start: Outputs | None,
    folds: Mapping[int, dict[str, Any]],
) -> dict[str, Any]:
    """The out-of-fold outputs are tuned and scored together, as one model's on dev would be."""
    task = job.task
    whole: Any = job.splits["dev"]
    evaluate = partial(task.evaluate, cross_fit=job.settings.release.cross_fits)
    scores, tuned, files = evaluate(whole, outputs, job.settings)
    chances = task.label_probabilities(whole.examples, whole, outputs, tuned)
    with folder.new_best() as draft:
        write_predictions(draft, {**files, LABEL_PROBABILITIES: chances})
    shown = "  ".join(f"{name} {scores[name]:.5g}" for name in task.metrics)
    log.info(f"seed {seed}  out of fold  {shown}")

    seconds = sum(each["train_seconds"] for each in folds.values())
    tokens = sum(each["train_seconds"] * each["tokens_per_second"] for each in folds.values())
    result = {
        "seed": seed,
        "step": max(each["step"] for each in folds.values()),
        **scores,
        "tuned": tuned,
        "steps_trained": sum(each["steps_trained"] for each in folds.values()),
        "train_seconds": seconds,
        "tokens_per_second": tokens / seconds if tokens else 0.0,
        "folds": [{"fold": fold, **each} for fold, each in folds.items()],
    }
    if of_start:
        result["start"] = evaluate(whole, of_start, job.settings).scores
    result = judged(job, result, files["predictions.json"])
    folder.finish(result)
    return result


class _SomeWindows(Features):
    def __init__(self, whole: Features, windows: np.ndarray) -> None:
        self._whole, self._windows, self.lengths = whole, windows, whole.lengths[windows]

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        return self._whole.batch(self._windows[windows], length, draw)
