"""What a run folder holds, read without TensorFlow and whether or not the run has finished."""

from __future__ import annotations

import json
import reprlib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from mrc.runs.names import FORMAT, METRICS, REPORT, RESULT, RESULTS, SETTINGS, seed_path, seeds_in
from mrc.runs.results import summarise
from mrc.settings import Settings
from mrc.tasks import TASKS, Task
from mrc_base.errors import UserError
from mrc_base.files import read_versioned

# A shape is a type, a list of its items' one shape, or a dict of the shapes of required keys.
_NUMBER = (int, float)
_SETTINGS = {"task": str, "seed": [int], "dev_file": [str], "inputs": dict}
_RESULT = {"seed": int, "step": int}
_RESULTS = {"seeds": [_RESULT], "mean": dict, "std": dict, "best": dict}
_COSTS = {"train_seconds": _NUMBER, "tokens_per_second": _NUMBER}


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
    settings = _stored(folder / SETTINGS, _SETTINGS)
    if settings["task"] not in TASKS:
        raise UserError(f"{folder / SETTINGS}: this release has no task {settings['task']!r}")

    run = StoredRun(folder, settings, {}, _stored(folder / REPORT, {}), {}, 0)
    results = _stored(folder / RESULTS, _RESULTS) or _summed_up(run)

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


def refuse_damage(run: StoredRun) -> None:
    """Check what a page needs of the files. Sweeps and comparisons need less."""
    if run.settings["dev_file"]:
        _require(run.folder / SETTINGS, run.settings, {"inputs": {"dev_file": [str]}})
    if not run.results:
        return
    path, best = run.folder / RESULTS, run.results["best"]
    scores = dict.fromkeys(run.task.metrics if run.results["mean"] else (), _NUMBER)
    seed = {**scores, **_COSTS, "tuned": dict}
    _require(path, run.results, {"seeds": [seed], "mean": scores, "std": scores})
    if best and best.get("seed") not in run.finished:
        raise UserError(f"{path}: is damaged: its best seed is not among its seeds")


def _summed_up(run: StoredRun) -> dict[str, Any]:
    """What results.json would hold, from the result that each finished seed keeps."""
    paths = (run.seed_folder(seed) / RESULT for seed in seeds_in(run.folder))
    seeds = [_stored(path, _RESULT) for path in paths if path.exists()]
    return summarise(run.as_settings(), run.task.metrics, seeds) if seeds else {}


def _hint(folder: Path) -> str:
    near = [*folder.parent.glob(SETTINGS), *sorted(folder.glob(f"*/{SETTINGS}"))]
    return f" Did you mean {near[0].parent}?" if near else ""


def _stored(path: Path, shape: dict[str, Any]) -> dict[str, Any]:
    if not path.exists():
        return {}
    stored = read_versioned(path, FORMAT)
    _require(path, stored, shape)
    return stored


def _require(path: Path, value: Any, shape: Any, name: str = "") -> None:
    if not isinstance(value, type(shape) if isinstance(shape, (dict, list)) else shape):
        raise UserError(f'{path}: is damaged: "{name}" holds {reprlib.repr(value)}')
    if isinstance(shape, list):
        for item in value:
            _require(path, item, shape[0], name)
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            full_name = f"{name}.{key}" if name else key
            if key not in value:
                raise UserError(f'{path}: is damaged: it has no "{full_name}"')
            _require(path, value[key], inner, full_name)


def _lines(path: Path) -> list[dict[str, Any] | None]:
    return [_record(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def _record(line: bytes) -> dict[str, Any] | None:
    """None for a damaged line: a kill, or a run under way, can leave half of one."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and isinstance(record.get("step"), int) else None
