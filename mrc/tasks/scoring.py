"""Score and review stored predictions, for any task."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Mapping, Sequence

from evaluate.predictions import warn_of_unknown_ids
from mrc.settings import Settings
from mrc.tasks.base import E, P, Task
from mrc.tasks.protocols import Reviewable, SelfSupervised, Tallied, checks_of, formats_of
from mrc.tasks.review import Review
from mrc.tasks.splits import examples_of_split


def score_examples(
    task: Task[E, P], examples: Sequence[E], predictions: Mapping[str, P]
) -> dict[str, float]:
    """Score those of the examples that have labels. There are no scores if none has."""
    labelled = task.labelled(examples)
    return task.score(labelled, predictions) if labelled else {}


def score_file(task: Task, path: Path, settings: Settings) -> dict[str, object]:
    """Score a file of predictions against the dev files, as `evaluate` prints it."""
    if isinstance(task, SelfSupervised):
        return dict(task.score(*task.read_scored(path, settings.dev_file)))
    examples, checks = task.read(settings.dev_file, settings), checks_of(task)
    predictions = formats_of(task).read_predictions(path)
    checks.validate("dev", examples, settings)
    warn_of_unknown_ids(path, predictions, (each.id for each in examples), settings.dev_file)
    labelled = _scorable(task, examples)
    checks.warn_of_mismatch("dev", examples, predictions)
    return {
        **task.score(labelled, predictions),
        **(task.breakdown(labelled, predictions) if isinstance(task, Tallied) else {}),
        **({"scorer": task.scorer} if task.scorer else {}),
    }


def scored_examples(
    task: Task[E, P], files: Sequence[str], path: Path, settings: Settings
) -> tuple[Sequence[E], Mapping[str, P]]:
    """Read a file of predictions, and the labelled examples that it has, in their order."""
    if isinstance(task, SelfSupervised):
        return task.read_scored(path, files)
    predictions = formats_of(task).read_predictions(path)
    labelled = _scorable(task, task.read(files, settings))
    return [each for each in labelled if each.id in predictions], predictions


def review_seed(
    task: Task, files: Sequence[str], folder: Path, settings: Settings, limit: int | None
) -> Review | None:
    """Analyse a seed's dev predictions, if the task can.

    `limit` is the --max_dev_examples that chose among these very files, if one did.
    """
    if isinstance(task, SelfSupervised):
        return task.review_scored(task.read_scored(folder / "predictions.json", files)[1])
    if not isinstance(task, Reviewable):
        return None
    examples = examples_of_split(task, "dev", files, replace(settings, max_dev_examples=limit))
    return task.review(_scorable(task, examples), folder)


def examples_depend_on(task: Task) -> tuple[str, ...]:
    """Name the settings and inputs that must be equal for two runs to have the same dev labels."""
    return task.examples_depend_on if isinstance(task, SelfSupervised) else ()


def _scorable(task: Task[E, P], examples: Sequence[E]) -> Sequence[E]:
    return task.labelled(examples) or checks_of(task).scorable(examples)
