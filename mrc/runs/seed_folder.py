"""One seed's part of a run folder, or one of its folds. In training, only rank 0 touches it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, ContextManager, Mapping

import numpy as np

from mrc.runs.checkpoints import Checkpoint, Checkpoints, copy
from mrc.runs.names import (
    BEST,
    BEST_SO_FAR,
    DEV_FILES,
    EVENTS,
    FORMAT,
    METRICS,
    PLANNED,
    RESULT,
    TEST_FILES,
    TRACKERS,
)
from mrc.runs.own_files import SeedFiles
from mrc.runs.predictions import write_predictions
from mrc.runs.progress import Progress
from mrc.runs.shapes import read_stored
from mrc_base.drafts import remove_drafts
from mrc_base.files import remove, write_json, write_text
from mrc_base.own_files import RECORD


class SeedFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best = path / BEST
        self.checkpoints = Checkpoints(path / "checkpoints")
        self._metrics = path / METRICS
        self._result = path / RESULT

    def fold(self, fold: int) -> SeedFolder:
        return SeedFolder(self.path / f"fold_{fold}")

    def folds(self) -> dict[int, SeedFolder]:
        """Those that have a folder, in order."""
        return {fold: self.fold(fold) for fold in numbered_in(self.path, "fold")}

    def trainings(self) -> list[SeedFolder]:
        """Where its metrics, checkpoints and models are: in its folds, if it has any."""
        return [*self.folds().values()] or [self]

    def models(self) -> list[Path]:
        return [each.best for each in self.trainings()]

    def result(self) -> dict[str, Any]:
        """A seed is finished once it has a result. Until then this is empty."""
        stored = read_stored(self._result, {"seed": int})
        return {key: value for key, value in stored.items() if key != "format"}

    def read_metrics(self) -> tuple[list[dict[str, Any]], int]:
        """The whole lines, and the count of the others: a kill can leave half of one."""
        try:
            lines = self._metrics.read_bytes().splitlines()
        except FileNotFoundError:
            lines = []
        records = list(filter(None, map(_record, lines)))
        return records, len(lines) - len(records)

    def note_planned_steps(self, steps: int, start_competes: bool = False) -> None:
        plan = {"format": FORMAT, "steps": steps, "start_competes": start_competes}
        write_json(self.path / PLANNED, plan)

    def start_competes(self) -> bool:
        """Whether scores at step 0, if it has any, are those of a candidate for best/."""
        return bool(read_stored(self.path / PLANNED).get("start_competes"))

    def planned_steps(self) -> int:
        """0 until the seed has begun."""
        return int(read_stored(self.path / PLANNED, {"steps": int}).get("steps", 0))

    def rewind(self, step: int | None) -> Checkpoint | None:
        """Put the folder back as it was at a checkpoint, or at the start if there is none."""
        checkpoint = self.checkpoints.load(step)
        if checkpoint is None:
            self._remove(*BEST_SO_FAR, self._metrics.name)
            return None
        self._remove(*set(BEST_SO_FAR) - {path.name for path in checkpoint.best_so_far})
        with self.new_best() as draft:
            for path in checkpoint.best_so_far:
                copy(path, draft / path.name)
        write_text(self._metrics, "".join(map(_line, checkpoint.progress.records)))
        return checkpoint

    def append_metrics(self, record: Mapping[str, Any]) -> None:
        self.path.mkdir(exist_ok=True)
        with self._metrics.open("a", encoding="utf-8") as file:
            file.write(_line(record))

    def new_best(self) -> ContextManager[Path]:
        """A draft for the best model and its dev predictions, which take their places together."""
        return SeedFiles(self.path).replacing(DEV_FILES)

    def remove_models(self) -> None:
        for each in self.trainings():
            SeedFiles(each.path).check([BEST])
            remove(each.best)

    def write_test_predictions(self, files: Mapping[str, Any]) -> None:
        with SeedFiles(self.path).replacing(TEST_FILES) as draft:
            write_predictions(draft, files, prefix="test_")

    def save(self, progress: Progress, state: Mapping[str, np.ndarray], keep: int) -> None:
        best_so_far = [self.path / name for name in BEST_SO_FAR if (self.path / name).exists()]
        self.checkpoints.save(progress, state, best_so_far, keep)

    def finish(self, result: Mapping[str, Any]) -> None:
        write_json(self._result, {"format": FORMAT, **result})
        self.tidy()

    def tidy(self) -> None:
        """Clear what a finished seed no longer needs."""
        for fold in self.folds().values():
            fold.tidy()
        self.checkpoints.clear()
        remove_drafts(self.path)

    def own_paths(self) -> list[Path]:
        """The files and folders that we write here, whether they exist or not."""
        names = (PLANNED, RESULT, METRICS, *BEST_SO_FAR, *TEST_FILES, EVENTS, TRACKERS, RECORD)
        of_folds = (path for fold in self.folds().values() for path in fold.own_paths())
        return [self.checkpoints.folder, *(self.path / name for name in names), *of_folds]

    def erase(self) -> None:
        """Remove what we wrote, and nothing that the user put beside it."""
        for fold in self.folds().values():
            fold.erase()
        remove_drafts(self.path)
        for path in self.own_paths():
            remove(path)
        with suppress(OSError):
            self.path.rmdir()

    def has_work(self) -> bool:
        """What step 0 leaves is none: no checkpoint holds it, and the next start makes it again."""
        own = self._result.exists() or bool(self.checkpoints.steps())
        own = own or any(line["step"] for line in self.read_metrics()[0])
        return own or any(fold.has_work() for fold in self.folds().values())

    def _remove(self, *names: str) -> None:
        for name in names:
            remove(self.path / name)


def numbered_in(folder: Path, word: str) -> list[int]:
    """The numbers of what is named like seed_1, in order."""
    matches = (re.fullmatch(rf"{word}_(\d+)", path.name) for path in folder.glob(f"{word}_*"))
    return sorted(int(match[1]) for match in matches if match)


def _line(record: Mapping[str, Any]) -> str:
    return json.dumps(record) + "\n"


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and isinstance(record.get("step"), int) else None
