"""What a run folder holds, read without TensorFlow and whether or not the run has finished."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from mrc.layout import FORMAT, REPORT, RESULTS, SETTINGS
from mrc.settings import Settings
from mrc.tasks import TASKS, Task
from mrc_base.errors import UserError
from mrc_base.files import read_versioned


@dataclass(frozen=True)
class StoredRun:
    """`results` and `data_report` are empty where their files are missing."""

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
        return self.folder / f"seed_{seed}"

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

    matches = (re.fullmatch(r"seed_(\d+)", path.name) for path in folder.glob("seed_*"))
    seeds = [*settings["seed"], *sorted(int(match[1]) for match in matches if match)]
    lines = {seed: _lines(folder / f"seed_{seed}" / "metrics.jsonl") for seed in seeds}
    return StoredRun(
        folder,
        settings,
        _stored(folder / RESULTS, "seeds", "mean", "std", "best"),
        _stored(folder / REPORT),
        {seed: [record for record in found if record] for seed, found in lines.items()},
        sum(found.count(None) for found in lines.values()),
    )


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
