"""A run's scores on one split: as it recorded them, and resampled from its predictions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from evaluate.intervals import Scores, resample
from evaluate.tally import Tally
from mrc.experiments.dev_files import Missing, find_files
from mrc.runs.stored_run import StoredRun
from mrc_base.errors import UserError

_ROUNDING = 1e-3


@dataclass(frozen=True)
class ScoredSplit:
    run: StoredRun
    split: str
    seeds: dict[int, dict[str, Any]]  # the scores of each seed that has them
    hashes: list[str]  # of the gold files

    @property
    def data(self) -> tuple[object, ...]:
        """Equal for runs whose scores mean the same and come from the same examples."""
        settings = self.run.as_settings()
        most = settings.most_examples(self.split)
        stored = {**settings.as_json(), **self.run.settings["inputs"]}  # files count by content
        stored["dev_file"] = self.hashes  # whichever files this split has
        shaping = [stored.get(name) for name in self.run.task.examples_depend_on]
        # Which examples a limit keeps depends on the files' order.
        hashes = self.hashes if most else sorted(self.hashes)
        return settings.task, self.run.task.scorer, most, hashes, shaping

    def recorded(self) -> dict[str, Scores]:
        return {
            name: Scores(np.array([scores[name] for scores in self.seeds.values()], float))
            for name in self.run.task.metrics
        }

    def resampled(self, gold_files: Sequence[str]) -> dict[str, Scores]:
        tallies = [self._tally(seed, gold_files) for seed in self.seeds]
        if len({len(tally.amounts) for tally in tallies}) > 1:
            raise Missing(f"The seeds of {self.run.folder} answer different examples.")
        found = resample(tallies)
        return {
            name: found[name]._replace(seeds=own.seeds) for name, own in self.recorded().items()
        }

    def _tally(self, seed: int, gold_files: Sequence[str]) -> Tally:
        prefix = "test_" if self.split == "test" else ""
        path = self.run.seed_folder(seed) / f"{prefix}predictions.json"
        if not path.exists():
            raise Missing(f"{path} is missing.")
        task, recorded = self.run.task, self.seeds[seed]
        try:
            answered, predictions = task.answered(gold_files, path, self.run.as_settings())
        except UserError as error:
            raise Missing(f"{str(error).rstrip('.')}.") from None
        if answered:
            tally = task.tally(answered, predictions)
            found = tally.scores()
            if all(abs(found[name] - recorded[name]) < _ROUNDING for name in task.metrics):
                return tally
        raise Missing(f"{path} no longer gives the scores that the run recorded.")


def scored_on(run: StoredRun, split: str) -> ScoredSplit | None:
    results, hashes = run.finished, run.settings["inputs"].get("dev_file", [])
    if split == "test":
        # Seeds answer test files one by one, so a stopped run can hold answers to two sets.
        tested = {seed: result for seed, result in results.items() if "test" in result}
        answered = [result["test_sha256"] for result in tested.values()]
        hashes = max(answered, key=answered.count, default=[])
        results = {
            s: result["test"] for s, result in tested.items() if result["test_sha256"] == hashes
        }
    metrics = set(run.task.metrics)
    seeds = {seed: scores for seed, scores in results.items() if metrics <= scores.keys()}
    return ScoredSplit(run, split, seeds, hashes) if seeds else None


def gold_files(alike: Sequence[ScoredSplit], given: Sequence[str]) -> list[str]:
    """The files that all of `alike` were scored on, from the user or from any of the runs."""
    first, flag = alike[0], f"--{alike[0].split}_file"
    if given:
        by_hash = {first.run.task.data.fingerprint(name): name for name in given}
        if by_hash.keys() != set(first.hashes):
            raise UserError(
                f"{flag} {' '.join(given)}: not the data that {first.run.folder} was scored on"
            )
        return [by_hash[digest] for digest in first.hashes]
    causes = []
    for each in alike:
        if each.run.settings["inputs"].get(f"{each.split}_file") == each.hashes:
            try:
                return list(map(str, find_files(each.run, each.split, f"{flag} PATH")))
            except Missing as cause:
                causes.append(cause)
    unnamed = f"The runs no longer name their {first.split} files. Name them with `{flag} PATH`."
    raise causes[0] if causes else Missing(unnamed)
