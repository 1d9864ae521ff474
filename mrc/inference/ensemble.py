"""Which models the user means: those named, with each run folder standing for its seeds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping, Sequence

from mrc.inference.trained import TrainedModel, open_trained
from mrc.runs.names import BEST, FORMAT, METRICS, RESULT, RESULTS, SETTINGS, seed_path, seeds_in
from mrc.tasks import Task
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_versioned
from mrc_base.log import log


def open_models(names: Sequence[PathLike], overrides: Mapping[str, Any]) -> list[TrainedModel]:
    models = [open_trained(model, overrides) for name in names for model in _models_in(name)]
    first = models[0]
    for other in models[1:]:
        if other.task.choices != first.task.choices:
            raise UserError(_why_not_together(first, other))
    _warn_of_idle_overrides(first.task, overrides)
    return models


def _warn_of_idle_overrides(task: Task, overrides: Mapping[str, Any]) -> None:
    if overrides.get("temperature") is not None and not isinstance(task, ReadingTask):
        log.warning(f"--temperature does nothing for --task {task.name}")
    declines = isinstance(task, ReadingTask) and task.unanswerable
    if overrides.get("no_answer_threshold") is not None and not declines:
        log.warning(
            f"--no_answer_threshold does nothing for --task {task.name}. "
            "Give --task squad2 for a model that learnt to decline."
        )


def _why_not_together(first: TrainedModel, other: TrainedModel) -> str:
    names = f"{first.files.name} and {other.files.name}"
    if first.task.name == other.task.name:
        return f"{names} have different labels, so they cannot vote together"
    mend = " Give --task to read them alike." if first.task.head == other.task.head else ""
    return (
        f"{names} are for --task {first.task.name} and --task {other.task.name}, which allow "
        f"different answers, so they cannot vote together.{mend}"
    )


def _models_in(name: PathLike) -> list[PathLike]:
    folder = Path(os.path.expanduser(name))
    if (folder / RESULT).is_file() and (folder / BEST).is_dir():  # a finished seed
        return [folder / BEST]
    if not (any((folder / file).is_file() for file in (SETTINGS, RESULTS)) and seeds_in(folder)):
        return [name]
    bests = [seed_path(folder, seed) / BEST for seed in _finished_seeds(folder)]
    for best in bests:
        if not best.is_dir():
            raise UserError(
                f"{best}: is missing, as it is after --save_best false. Name the models to use."
            )
    return list(bests)


def _finished_seeds(run: Path) -> list[int]:
    """A seed's own folder has the last word, since a stopped run's results.json may lag."""

    def stored(file: str, key: str) -> list[Any]:
        return read_versioned(run / file, FORMAT).get(key, []) if (run / file).is_file() else []

    def having(file: str) -> set[int]:
        return {seed for seed in seeds_in(run) if (seed_path(run, seed) / file).exists()}

    listed, begun = {result["seed"] for result in stored(RESULTS, "seeds")}, having(METRICS)
    finished = having(RESULT) | (listed - begun)
    if not finished:
        so_far = [seed_path(run, seed) / BEST for seed in sorted(having(BEST))]
        instead = f", or name its best model so far: {so_far[0]}" if so_far else "."
        raise UserError(f"{run}: no seed has finished. Let the training end{instead}")
    unfinished = sorted({*stored(SETTINGS, "seed"), *begun} - finished)
    if unfinished:
        log.warning(f"{run}: unfinished seed(s) are left out: {', '.join(map(str, unfinished))}")
    return sorted(finished)
