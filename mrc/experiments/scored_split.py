"""A run's scores on one split: as it recorded them, and bootstrapped from its predictions.

The bootstrap needs the run's dev or test files, which are found again by name and hash.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.intervals import Scores, resample, resample_by_scoring
from evaluate.tally import Tally
from mrc.runs.given_data import is_copy
from mrc.runs.results import test_data_of
from mrc.runs.stored_run import StoredRun
from mrc.tasks.base import E, Example, P, Task
from mrc.tasks.protocols import Tallied, formats_of
from mrc.tasks.scoring import examples_depend_on, scored_examples
from mrc_base.errors import UserError
from mrc_base.files import JsonObject

SPLITS = ("dev", "test")
_ROUNDING = 1e-3


@dataclass(frozen=True)
class ScoredSplit:
    run: StoredRun
    split: str
    seeds: dict[int, JsonObject]  # the scores of each seed that has them
    hashes: list[str]  # of the gold files
    limit: int | None  # on the examples

    @property
    def data(self) -> tuple[object, ...]:
        """A key that is equal for runs with the same examples and the same kind of scores."""
        settings = self.run.as_settings()
        stored = {**settings.as_json(), **self.run.settings["inputs"]}  # files count by content
        stored["dev_file"] = self.hashes  # whichever files this split has
        shaping = [stored.get(name) for name in examples_depend_on(self.run.task)]
        # Which examples a limit keeps depends on the files' order.
        hashes = self.hashes if self.limit else sorted(self.hashes)
        if settings.dev_share and self.split == "dev":  # the texts choose what is held out
            shaping += [settings.dev_share, stored["text_columns"]]
        return settings.task, self.run.task.scorer, self.limit, hashes, shaping

    @property
    def cross_fitted(self) -> bool:
        """Whether the answers depend on thresholds that were each fitted on the other folds."""
        return any(map(_is_cross_fitted, self.seeds.values()))

    @property
    def tuned(self) -> bool:
        """Whether their threshold was fitted on these very examples, as in earlier releases."""
        return any(
            "no_answer_threshold" in each.get("tuned", ()) and not _is_cross_fitted(each)
            for each in self.seeds.values()
        )

    def is_tuned(self, metric: str) -> bool:
        """Whether this score's threshold was fitted on the examples that it scores."""
        if metric.startswith("best_") or metric.endswith("_at_saved"):
            return True
        return self.tuned and not metric.endswith("_at_zero")

    def recorded(self) -> dict[str, Scores]:
        """Collect each number that all the seeds recorded, not only the task's metrics."""
        seeds = list(self.seeds.values())
        return {
            name: Scores(np.array([scores[name] for scores in seeds], float))
            for name in seeds[0]
            if all(isinstance(scores.get(name), (int, float)) for scores in seeds)
        }

    def resampled(self, gold_files: Sequence[str]) -> dict[str, Scores]:
        """Return `recorded`, with a bootstrap of each score that the predictions give."""
        task = self.run.task
        seeds = [self._predictions(seed, gold_files) for seed in self.seeds]
        if len({len(each.examples) for each in seeds}) > 1:
            raise Missing(f"The seeds of {self.run.folder} answer different examples.")
        tallies = [each.tally for each in seeds if each.tally is not None]
        if tallies:
            found = resample(tallies)
        else:
            scorers = [_scorer_of_draws(task, each.examples, each.best) for each in seeds]
            found = resample_by_scoring(scorers, len(seeds[0].examples))
        return {
            name: found.get(name, own)._replace(seeds=own.seeds)
            for name, own in self.recorded().items()
        }

    def _predictions(self, seed: int, gold_files: Sequence[str]) -> _SeedPredictions:
        """Read a seed's predictions, and check that they still give its recorded scores."""
        prefix = "test_" if self.split == "test" else ""
        path = self.run.seed_folder(seed) / f"{prefix}predictions.json"
        if not path.exists():
            raise Missing(f"{path} is missing.")
        task, recorded = self.run.task, self.seeds[seed]
        try:
            examples, best = scored_examples(task, gold_files, path, self.run.as_settings())
        except UserError as error:
            raise Missing(f"{str(error).rstrip('.')}.") from None
        if examples:
            tally = task.tally(examples, best) if isinstance(task, Tallied) else None
            found = _try_to_score(task, examples, best) if tally is None else tally.scores()
            if all(name in found and _agree(found[name], recorded[name]) for name in task.metrics):
                return _SeedPredictions(examples, best, tally)
        raise Missing(f"{path} no longer gives the scores that the run recorded.")


class _SeedPredictions(NamedTuple):
    examples: Sequence[Example]  # the labelled ones that have a prediction
    best: Mapping[str, object]
    tally: Tally | None  # if the task is `Tallied`


def _agree(found: float, recorded: float) -> bool:
    return abs(found - recorded) < _ROUNDING or (math.isnan(found) and math.isnan(recorded))


def _try_to_score(task: Task, examples: Sequence[E], best: Mapping[str, P]) -> dict[str, float]:
    """Return no scores for a file that was edited to hold values of the wrong type."""
    try:
        return task.score(examples, best)
    except (ArithmeticError, LookupError, TypeError, ValueError, UserError):
        return {}


def _scorer_of_draws(
    task: Task, examples: Sequence[E], best: Mapping[str, P]
) -> Callable[[Sequence[int]], dict[str, float]]:
    """Make a function that scores the examples at some indices.

    A repeated example gets a new id, or a task that keys its labels by id would count it once.
    """

    @lru_cache(maxsize=None)
    def copy_of(index: int, earlier: int) -> tuple[E, P]:
        example: Any = examples[index]
        prediction = best[example.id]
        if earlier and "id" in getattr(example, "_fields", ()):
            example = example._replace(id=f"{example.id}\0{earlier}")
        return example, prediction

    def score(indices: Sequence[int]) -> dict[str, float]:
        drawn = [copy_of(i, n) for i, times in Counter(indices).items() for n in range(times)]
        return task.score([each for each, _ in drawn], {each.id: own for each, own in drawn})

    return score


def _is_cross_fitted(scores: JsonObject) -> bool:
    """Detect cross-fitting: only then are the saved threshold's scores stored apart."""
    return any(name.endswith("_at_saved") for name in scores)


def scored_on(run: StoredRun, split: str) -> ScoredSplit | None:
    """Collect the seeds' scores on a split. None if no seed has any."""
    results, hashes, limit = run.finished, run.hashes("dev"), run.settings.get("max_dev_examples")
    if split == "test":
        # Seeds answer test files one by one, so a stopped run can hold answers to two sets.
        asked = {seed: test_data_of(result) for seed, result in results.items() if "test" in result}
        usual = max(asked.values(), key=[*asked.values()].count, default={})
        hashes, limit = usual.get("test_sha256", []), usual.get("max_test_examples")
        results = {seed: results[seed]["test"] for seed in asked if asked[seed] == usual}
    metrics = set(run.task.metrics)
    seeds = {seed: scores for seed, scores in results.items() if metrics <= scores.keys()}
    return ScoredSplit(run, split, seeds, hashes, limit) if seeds else None


def heading(metric: str, tuned: bool = False) -> str:
    """Name a score for a table."""
    return metric.upper() + (" (tuned)" if tuned else "")


def gold_files(alike: Sequence[ScoredSplit], given: Sequence[str]) -> list[str]:
    """Find the files that all of `alike` were scored on, among those given or the runs' own."""
    first, flag = alike[0], f"--{alike[0].split}_file"
    by_hash = {formats_of(first.run.task).fingerprint(name): name for name in given}
    if by_hash.keys() >= set(first.hashes):
        return [by_hash[digest] for digest in first.hashes]
    causes = []
    for each in alike:
        if each.run.hashes(each.split) == each.hashes:
            try:
                return list(map(str, find_files(each.run, each.split, f"{flag} PATH")))
            except Missing as cause:
                causes.append(cause)
    unnamed = f"The runs no longer name their {first.split} files. Name them with `{flag} PATH`."
    raise causes[0] if causes else Missing(unnamed)


class Missing(Exception):
    """Raised when a part of a report or a comparison cannot be made. The user sees the message."""

    def __init__(self, fact: str, remedy: str | None = None) -> None:
        super().__init__(f"{fact} Name it with `{remedy}`." if remedy else fact)
        self.fact = fact


def find_dev_files(run: StoredRun) -> list[Path]:
    if not run.files("dev"):
        raise Missing("This run has no dev file.")
    return find_files(run, "dev", "report RUN --dev_file PATH")


def find_files(run: StoredRun, split: str, remedy: str) -> list[Path]:
    """Find a split's files, unchanged. `remedy` is what the user can type when one is gone."""
    found = []
    for name, digest in zip(run.files(split), run.hashes(split)):
        try:
            found.append(_find(name, digest, run))
        except Missing as problem:
            raise Missing(f"The {split} file {name} {problem}.", remedy) from None
    return found


def in_training_order(run: StoredRun, files: Sequence[str]) -> list[str] | None:
    """Order dev files as in training, which generated ids depend on. None if they differ."""
    hashes, stored = list(map(formats_of(run.task).fingerprint, files)), run.hashes("dev")
    if sorted(hashes) != sorted(stored):
        return None
    return [files[hashes.index(digest)] for digest in stored]


def _find(name: str, digest: str, run: StoredRun) -> Path:
    # A relative path began where training did, which is most often above the run folder.
    starts = [Path(), run.folder.resolve(), *run.folder.resolve().parents]
    problem = "is no longer there"
    moved_with_run = [run.folder / Path(name).name] if is_copy(name) else []
    for path in dict.fromkeys([*moved_with_run, *(start / name for start in starts)]):
        try:
            if not path.exists():
                continue
            if formats_of(run.task).fingerprint(str(path)) == digest:
                return path
            problem = "has changed since training"
        except (OSError, UserError):
            problem = "cannot be read"
    raise Missing(problem)


def describe_limits(run: StoredRun) -> str:
    """Say what a run left out of its model or data, in words to follow "used". May be empty."""
    settings, found = run.as_settings(), []
    if settings.num_layers:
        found.append(f"only the model's first {settings.num_layers} layer(s) (--num_layers)")
    if settings.layers:
        found.append(f"only the model's layer(s) {', '.join(map(str, settings.layers))} (--layers)")
    for split in ("train", "dev", "test"):
        most = settings.most_examples(split)
        if most:
            found.append(f"at most {most:,} {split} {run.task.noun}s (--max_{split}_examples)")
    return "; ".join(found)
