"""What a run folder holds, read without TensorFlow and whether or not the run has finished."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from mrc.layout import FORMAT, METRICS, REPORT, RESULT, RESULTS, SETTINGS, seed_path, seeds_in
from mrc.settings import Settings
from mrc.tasks import TASKS, Task
from mrc.training.results import summarise
from mrc_base.errors import UserError
from mrc_base.files import read_versioned


@dataclass(frozen=True)
class StoredRun:
    """`results` is empty until a seed has finished, and `data_report` if its file is missing."""

    folder: Path
    settings: dict[str, Any]
    results: dict[str, Any]
    data_report: dict[str, Any]
    records: dict[int, list[dict[str, Any]]]  # each seed's metrics.jsonl, even if it has not begun
    damaged_lines: int

    @property
    def task(self) -> Task:
        return TASKS[self.settings["task"]]

    @property
    def finished(self) -> dict[int, dict[str, Any]]:
        return {result["seed"]: result for result in self.results.get("seeds", ())}

    def as_settings(self) -> Settings:
        """A setting that is newer than the run had its default there."""
        known = {each.name for each in fields(Settings)} & self.settings.keys()
        return Settings(**{name: self.settings[name] for name in known})

    def seed_folder(self, seed: int) -> Path:
        return seed_path(self.folder, seed)

    def best_so_far(self) -> dict[str, Any] | None:
        """The `seed`, `step` and dev scores of the best finished seed, or else of any seed."""
        if self.results.get("best"):
            return self.finished[self.results["best"]["seed"]]
        metrics = self.task.metrics
        evaluations = [
            {"seed": seed, **record}
            for seed, records in self.records.items()
            for record in records
            if all(name in record for name in metrics)
        ]
        return max(evaluations, key=lambda each: sum(each[name] for name in metrics), default=None)


def read_run(folder: Path) -> StoredRun:
    if not (folder / SETTINGS).is_file():
        cause = f"it has no {SETTINGS}" if folder.is_dir() else "there is no such folder"
        raise UserError(f"{folder}: not a run folder: {cause}.{_hint(folder)}")
    settings = _stored(folder / SETTINGS, "task", "seed", "dev_file", "inputs")
    if settings["task"] not in TASKS:
        raise UserError(f"{folder / SETTINGS}: this release has no task {settings['task']!r}")

    run = StoredRun(folder, settings, {}, _stored(folder / REPORT), {}, 0)
    results = _stored(folder / RESULTS, "seeds", "mean", "std", "best") or _summed_up(run)

    # A folder alone makes no seed: --overwrite leaves one that holds a file of the user's.
    begun = [seed for seed in seeds_in(folder) if (run.seed_folder(seed) / METRICS).exists()]
    finished = [result["seed"] for result in results.get("seeds", ())]
    seeds = dict.fromkeys([*settings["seed"], *sorted([*begun, *finished])])
    lines = {seed: _lines(run.seed_folder(seed) / METRICS) for seed in seeds}
    return replace(
        run,
        results=results,
        records={seed: [record for record in found if record] for seed, found in lines.items()},
        damaged_lines=sum(found.count(None) for found in lines.values()),
    )


def _summed_up(run: StoredRun) -> dict[str, Any]:
    """What results.json would hold, from the result that each finished seed keeps."""
    paths = (run.seed_folder(seed) / RESULT for seed in seeds_in(run.folder))
    seeds = [_stored(path, "seed", "step") for path in paths if path.exists()]
    return summarise(run.as_settings(), run.task.metrics, seeds) if seeds else {}


def _hint(folder: Path) -> str:
    near = [*folder.parent.glob(SETTINGS), *sorted(folder.glob(f"*/{SETTINGS}"))]
    return f" Did you mean {near[0].parent}?" if near else ""


def _stored(path: Path, *required: str) -> dict[str, Any]:
    if not path.exists():
        return {}
    stored = read_versioned(path, FORMAT)
    for key in required:
        if key not in stored:
            raise UserError(f'{path}: is damaged: it has no "{key}"')
    return stored


def _lines(path: Path) -> list[dict[str, Any] | None]:
    return [_record(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def _record(line: bytes) -> dict[str, Any] | None:
    """None for a damaged line: a kill, or a run under way, can leave half of one."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and "step" in record else None
