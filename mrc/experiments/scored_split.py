"""A run's scores on one split: as it recorded them, and resampled from its predictions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import numpy as np

from evaluate.intervals import Scores, resample
from evaluate.tally import Tally
from mrc.experiments.dev_files import Missing, find_files
from mrc.runs.results import test_data_of
from mrc.runs.stored_run import StoredRun
from mrc_base.errors import UserError
from mrc_base.log import held_warnings

SPLITS = ("dev", "test")
_ROUNDING = 1e-3


@dataclass(frozen=True)
class ScoredSplit:
    run: StoredRun
    split: str
    seeds: dict[int, dict[str, Any]]  # the scores of each seed that has them
    hashes: list[str]  # of the gold files
    limit: int | None  # on the examples

    @property
    def data(self) -> tuple[object, ...]:
        """Equal for runs whose scores mean the same and come from the same examples."""
        settings = self.run.as_settings()
        stored = {**settings.as_json(), **self.run.settings["inputs"]}  # files count by content
        stored["dev_file"] = self.hashes  # whichever files this split has
        shaping = [stored.get(name) for name in self.run.task.examples_depend_on]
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
        """Whether they depend on one fitted on these very examples, as in earlier releases."""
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
        """Each figure that all the seeds have, be it one of the task's metrics or not."""
        seeds = list(self.seeds.values())
        return {
            name: Scores(np.array([scores[name] for scores in seeds], float))
            for name in seeds[0]
            if all(isinstance(scores.get(name), (int, float)) for scores in seeds)
        }

    def resampled(self, gold_files: Sequence[str]) -> dict[str, Scores]:
        """`recorded`, with a bootstrap of those figures that the predictions give."""
        tallies = [self._tally(seed, gold_files) for seed in self.seeds]
        if len({len(tally.amounts) for tally in tallies}) > 1:
            raise Missing(f"The seeds of {self.run.folder} answer different examples.")
        found = resample(tallies)
        return {
            name: found.get(name, own)._replace(seeds=own.seeds)
            for name, own in self.recorded().items()
        }

    def _tally(self, seed: int, gold_files: Sequence[str]) -> Tally:
        prefix = "test_" if self.split == "test" else ""
        path = self.run.seed_folder(seed) / f"{prefix}predictions.json"
        if not path.exists():
            raise Missing(f"{path} is missing.")
        task, recorded = self.run.task, self.seeds[seed]
        try:
            with held_warnings():  # training has shown them
                answered, predictions = task.answered(gold_files, path, self.run.as_settings())
        except UserError as error:
            raise Missing(f"{str(error).rstrip('.')}.") from None
        if answered:
            tally = task.tally(answered, predictions)
            found = tally.scores()
            if all(abs(found[name] - recorded[name]) < _ROUNDING for name in task.metrics):
                return tally
        raise Missing(f"{path} no longer gives the scores that the run recorded.")


def _is_cross_fitted(scores: Mapping[str, Any]) -> bool:
    """Only then do the saved threshold's scores have keys of their own."""
    return "f1_at_saved" in scores


def scored_on(run: StoredRun, split: str) -> ScoredSplit | None:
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
    """A score's name in a table."""
    return metric.upper() + (" (tuned)" if tuned else "")


def gold_files(alike: Sequence[ScoredSplit], given: Sequence[str]) -> list[str]:
    """The files that all of `alike` were scored on, from the user or from any of the runs."""
    first, flag = alike[0], f"--{alike[0].split}_file"
    by_hash = {first.run.task.data.fingerprint(name): name for name in given}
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
