"""What a run folder holds, read without TensorFlow and whether or not the run has finished."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from mrc.registry import TASKS, task_for
from mrc.runs.files import (
    REPORT,
    RESULT,
    RESULTS,
    SETTINGS,
    read_stored,
    read_warnings,
    validate_json,
)
from mrc.runs.folders import RunFolder
from mrc.runs.results import RunResults, highest_scoring, summarise
from mrc.settings import Settings
from mrc.tasks.base import Task
from mrc.tasks.splits import file_setting
from mrc_base.errors import UserError
from mrc_base.files import JsonObject

_NUMBER = (int, float)
_SETTINGS = {"task": str, "seed": [int], "dev_file": [str], "inputs": dict}
_RESULT = {"seed": int, "step": int}
_RESULTS = {"seeds": [_RESULT], "mean": dict, "std": dict, "best": dict}
_COSTS = {"train_seconds": _NUMBER, "tokens_per_second": _NUMBER}


@dataclass(frozen=True)
class StoredRun:
    """`results` is empty until a seed has finished, and `data_report` if its file is missing."""

    folder: Path
    settings: JsonObject
    results: RunResults
    data_report: JsonObject
    records: dict[int, list[JsonObject]]  # each seed's metrics.jsonl, even if it has not begun
    damaged_lines: int
    # With --folds, the lines are here, by seed and then by fold.
    fold_records: dict[int, dict[int, list[JsonObject]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def task(self) -> Task:
        return task_for(self.as_settings())

    @property
    def finished(self) -> dict[int, JsonObject]:
        return {result["seed"]: result for result in self.results.get("seeds", ())}

    def as_settings(self) -> Settings:
        return Settings.from_json(self.settings)

    def files(self, split: str) -> list[str]:
        """List the files that a split was read from. A held-out dev's are the training files."""
        return list(self.settings.get(file_setting(self.as_settings(), split), ()))

    def hashes(self, split: str) -> list[str]:
        return list(self.settings["inputs"].get(file_setting(self.as_settings(), split), ()))

    def trainings(self, seed: int) -> dict[str, list[JsonObject]]:
        """Return the records of each of a seed's folds, or its own, by their name in the log."""
        folds = self.fold_records.get(seed, {})
        by_fold = {f"seed {seed} fold {fold}": lines for fold, lines in folds.items()}
        return by_fold or {f"seed {seed}": self.records[seed]}

    def seed_folder(self, seed: int) -> Path:
        return RunFolder(self.folder).seed(seed).path

    def best_so_far(self) -> JsonObject | None:
        """Find the `seed`, `step` and dev scores of the best finished seed, or else of any seed."""
        if self.results.get("best"):
            return self.finished[self.results["best"]["seed"]]
        logged = ({"seed": seed, **each} for seed in self.records for each in self.records[seed])
        # Where the starting model is no candidate, its scores have no predictions.
        from_start = {
            seed: self.settings.get("max_steps") == 0
            or RunFolder(self.folder).seed(seed).start_competes()
            for seed in self.records
        }
        candidates = (each for each in logged if each["step"] or from_start[each["seed"]])
        return highest_scoring(candidates, self.task.metrics)


def read_run(folder: Path) -> StoredRun:
    if not (folder / SETTINGS).is_file():
        cause = f"it has no {SETTINGS}" if folder.is_dir() else "there is no such folder"
        raise UserError(f"{folder}: not a run folder: {cause}.{_hint(folder)}")
    settings = read_stored(folder / SETTINGS, _SETTINGS)
    if settings["task"] not in TASKS:
        raise UserError(
            f"{folder / SETTINGS}: this release has no task {settings['task']!r}. If it is another "
            "package's, install that package, or name the task with `mrc.register`. If it is a "
            "file's, give that file as --plugins."
        )

    run = StoredRun(folder, settings, {}, read_stored(folder / REPORT), {}, 0)
    run = replace(run, results=_current_results(run))
    seeds = dict.fromkeys([*RunFolder(folder).requested_or_started(), *run.finished])
    logged = {seed: RunFolder(folder).seed(seed).read_metrics() for seed in seeds}
    folds = {seed: RunFolder(folder).seed(seed).folds() for seed in seeds}
    return replace(
        run,
        fold_records={
            seed: {fold: each.read_metrics()[0] for fold, each in folds[seed].items()}
            for seed in seeds
        },
        warnings=read_warnings(folder),
        records={seed: records for seed, (records, _) in logged.items()},
        damaged_lines=sum(damaged for _, damaged in logged.values()),
    )


def validate_run(run: StoredRun) -> None:
    """Validate the fields that the report reads. Sweeps and comparisons need less."""
    if run.settings["dev_file"]:
        validate_json(run.folder / SETTINGS, run.settings, {"inputs": {"dev_file": [str]}})
    if not run.results:
        return
    path = run.folder / RESULTS
    scores = dict.fromkeys(run.task.metrics if run.results["mean"] else (), _NUMBER)
    seed = {**scores, **_COSTS, "tuned": dict}
    validate_json(path, run.results, {"seeds": [seed], "mean": scores, "std": scores})


def _current_results(run: StoredRun) -> RunResults:
    """Read results.json, or compute it from the seeds if it is missing or out of date."""
    folder, path = RunFolder(run.folder), run.folder / RESULTS
    stored, results = read_stored(path, _RESULTS), folder.results()
    listed = {result["seed"] for result in stored.get("seeds", ())}
    if stored.get("best") and stored["best"].get("seed") not in listed:
        raise UserError(f"{path}: is damaged: its best seed is not among its seeds")
    if listed == results.keys():
        return cast(RunResults, stored)
    for seed, result in results.items():
        validate_json(folder.seed(seed).path / RESULT, result, _RESULT)
    return summarise(run.as_settings(), run.task.metrics, [*results.values()]) if results else {}


def _hint(folder: Path) -> str:
    near = [*folder.parent.glob(SETTINGS), *sorted(folder.glob(f"*/{SETTINGS}"))]
    return f" Did you mean {near[0].parent}?" if near else ""
