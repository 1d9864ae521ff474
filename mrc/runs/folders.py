"""A run's folder and its seeds' folders. In training, only rank 0 touches them."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import ContextManager, Mapping

import numpy as np

from mrc.runs.checkpoints import Checkpoint, Checkpoints, copy
from mrc.runs.files import (
    BEST,
    BEST_SO_FAR,
    DEV_FILES,
    EVENTS,
    FORMAT,
    METRICS,
    MISTAKES_FILES,
    PAGE,
    PLANNED,
    REPORT,
    RESULT,
    RESULTS,
    SETTINGS,
    TEST_FILES,
    TRACKERS,
    read_stored,
    write_predictions,
)
from mrc.runs.progress import Progress
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, remove, remove_drafts, write_json, write_text
from mrc_base.lock import Lock
from mrc_base.log import log
from mrc_base.model_files import CONFIG, OWN_SETTINGS
from mrc_base.own_files import RECORD, OwnFiles, Record
from mrc_base.tokenizer_files import TOKENIZER_FILES
from mrc_base.weight_files import SAFETENSORS

_MODEL_FILES = tuple(
    f"{BEST}/{name}" for name in (CONFIG, OWN_SETTINGS, SAFETENSORS, *TOKENIZER_FILES)
)
TRAINING_STATE = re.compile(
    r"checkpoints/step_\d+/(checkpoint\.json|progress\.json|state\.npz|best_so_far(/.+)?)"
    rf"|{EVENTS}/events\.out\.tfevents\.[\d.]+\.mrc"
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def seed(self, seed: int) -> SeedFolder:
        return SeedFolder(self.path / f"seed_{seed}")

    def seeds(self) -> dict[int, SeedFolder]:
        """List the seeds that have a folder, in order."""
        return {seed: self.seed(seed) for seed in folder_numbers(self.path, "seed")}

    def holds_a_run(self) -> bool:
        named = any((self.path / name).is_file() for name in (SETTINGS, RESULTS))
        return named and bool(self.seeds())

    def finished(self) -> dict[int, JsonObject]:
        """Read each finished seed's result from its own folder, since results.json may lag."""
        results = {seed: folder.result() for seed, folder in self.seeds().items()}
        return {seed: result for seed, result in results.items() if result}

    def results(self) -> dict[int, JsonObject]:
        """Add to `finished` the seeds of results.json whose folders have been deleted."""
        listed = read_stored(self.path / RESULTS, {"seeds": [{"seed": int}]}).get("seeds", ())
        gone = {each["seed"]: each for each in listed if not self.seed(each["seed"]).has_work()}
        return dict(sorted({**gone, **self.finished()}.items()))

    def best_model(self) -> Path:
        """Find the model of the best finished seed or, with no dev scores, of the first."""
        results = read_stored(self.path / RESULTS, {"seeds": [{"seed": int}], "best": dict})
        if not results.get("seeds"):
            raise UserError(f"{self.path}: no seed has finished. Let the training end.")
        seed = self.seed(results["best"].get("seed", results["seeds"][0]["seed"]))
        if seed.folds():
            raise UserError(
                f"{self.path}: has a model for each fold, and none is the best. Train on all of "
                f"the data without --folds, or name one, such as {seed.models()[0]}"
            )
        if not seed.best.is_dir():
            raise UserError(f"{seed.best}: is missing, as it is after --save_best false")
        return seed.best

    def requested_or_started(self) -> list[int]:
        # A folder alone makes no seed: --overwrite leaves one that holds a file of the user's.
        begun = [seed for seed, folder in self.seeds().items() if folder.has_work()]
        return list(dict.fromkeys([*read_stored(self.path / SETTINGS).get("seed", ()), *begun]))

    def locked(self) -> Lock:
        """Create the folder, and lock it against other runs."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return Lock(self.path / ".lock", wait=False)
        except BlockingIOError:
            raise UserError(
                f"{self.path}: another run is using this folder. Wait, or choose --output_dir."
            ) from None
        except OSError as error:
            raise UserError(f"{self.path}: cannot be a run folder: {error.strerror}") from None


def resolve_model_name(name: str) -> str:
    """Resolve a run's or a finished seed's folder to its best model. Other names are kept."""
    path = Path(os.path.expanduser(name))
    run, seed = RunFolder(path), SeedFolder(path)
    if not (run.holds_a_run() or (seed.best.is_dir() and seed.result())):
        return name
    best = run.best_model() if run.holds_a_run() else seed.best
    log.info(f"{name} stands for its best model, {best}")
    return str(best)


class SeedFolder:
    """The folder of one seed, or of one of its folds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.best = path / BEST
        self.checkpoints = Checkpoints(path / "checkpoints")
        self._metrics = path / METRICS
        self._result = path / RESULT

    def fold(self, fold: int) -> SeedFolder:
        return SeedFolder(self.path / f"fold_{fold}")

    def folds(self) -> dict[int, SeedFolder]:
        """List the folds that have a folder, in order."""
        return {fold: self.fold(fold) for fold in folder_numbers(self.path, "fold")}

    def trainings(self) -> list[SeedFolder]:
        """List the folders with its metrics, checkpoints and models: its folds', or its own."""
        return [*self.folds().values()] or [self]

    def models(self) -> list[Path]:
        return [each.best for each in self.trainings()]

    def result(self) -> JsonObject:
        """Read result.json. It is empty until the seed has finished."""
        stored = read_stored(self._result, {"seed": int})
        return {key: value for key, value in stored.items() if key != "format"}

    def read_metrics(self) -> tuple[list[JsonObject], int]:
        """Read the intact lines of metrics.jsonl, and count the damaged ones that kills left."""
        try:
            lines = self._metrics.read_bytes().splitlines()
        except FileNotFoundError:
            lines = []
        records = list(filter(None, map(_record, lines)))
        return records, len(lines) - len(records)

    def write_plan(self, steps: int, start_competes: bool = False) -> None:
        plan = {"format": FORMAT, "steps": steps, "start_competes": start_competes}
        write_json(self.path / PLANNED, plan)

    def start_competes(self) -> bool:
        """Whether the starting model, if it was scored at step 0, was a candidate for best/."""
        return bool(read_stored(self.path / PLANNED).get("start_competes"))

    def planned_steps(self) -> int:
        """Read the number of steps to train, which is 0 until the seed has begun."""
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

    def append_metrics(self, record: Mapping[str, float]) -> None:
        self.path.mkdir(exist_ok=True)
        with self._metrics.open("a", encoding="utf-8") as file:
            file.write(_line(record))

    def new_best(self) -> ContextManager[Path]:
        """Open a draft folder, whose model and dev predictions then replace the old together."""
        return SeedFiles(self.path).replacing(DEV_FILES)

    def remove_models(self) -> None:
        for each in self.trainings():
            SeedFiles(each.path).check([BEST])
            remove(each.best)

    def write_test_predictions(self, files: Mapping[str, object]) -> None:
        with SeedFiles(self.path).replacing(TEST_FILES) as draft:
            write_predictions(draft, files, prefix="test_")

    def save(self, progress: Progress, state: Mapping[str, np.ndarray], keep: int) -> None:
        best_so_far = [self.path / name for name in BEST_SO_FAR if (self.path / name).exists()]
        self.checkpoints.save(progress, state, best_so_far, keep)

    def finish(self, result: JsonObject) -> None:
        write_json(self._result, {"format": FORMAT, **result})
        self.tidy()

    def tidy(self) -> None:
        """Remove the checkpoints and drafts of a finished seed."""
        for fold in self.folds().values():
            fold.tidy()
        self.checkpoints.clear()
        remove_drafts(self.path)

    def own_paths(self) -> list[Path]:
        """List the files and folders that we write here, whether they exist or not."""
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
        """Whether a step was trained or a result written. Step 0's files are made at each start."""
        own = self._result.exists() or bool(self.checkpoints.steps())
        own = own or any(line["step"] for line in self.read_metrics()[0])
        return own or any(fold.has_work() for fold in self.folds().values())

    def _remove(self, *names: str) -> None:
        for name in names:
            remove(self.path / name)


def folder_numbers(folder: Path, word: str) -> list[int]:
    """List the numbers of the entries that are named like seed_1, in order."""
    matches = (re.fullmatch(rf"{word}_(\d+)", path.name) for path in folder.glob(f"{word}_*"))
    return sorted(int(match[1]) for match in matches if match)


def _line(record: Mapping[str, float]) -> str:
    return json.dumps(record) + "\n"


def _record(line: bytes) -> JsonObject | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and isinstance(record.get("step"), int) else None


# Which files are ours to replace, including those that earlier releases wrote.


class RunFiles(OwnFiles):
    """The report on the data, the pages and the list of doubtful labels."""

    advice = "Move it, and run the same command again."

    def recognises(self, name: str, record: Record) -> bool:
        path = self.folder / name
        if name == REPORT:  # the run's own state, once the folder is a run's
            return (self.folder / SETTINGS).exists() or (name not in record and is_our_report(path))
        return name in (PAGE, MISTAKES_FILES[0]) and name not in record and is_our_page(path)


class SeedFiles(OwnFiles):
    """The model and the predictions of a seed or a fold."""

    advice = RunFiles.advice

    def recognises(self, name: str, record: Record) -> bool:
        if TRAINING_STATE.fullmatch(name):
            return True
        # Earlier releases kept no record, so the files that they trained are known by name.
        trained_earlier = name not in record and record.keys() <= set(TEST_FILES)
        return trained_earlier and name in (*BEST_SO_FAR, *_MODEL_FILES, *TEST_FILES)


def is_our_page(path: Path) -> bool:
    return b"<footer>Written by run-mrc " in path.read_bytes()


def is_our_report(path: Path) -> bool:
    """Whether a run or `preprocess`, which may share its folder, wrote this report.json."""
    try:
        return "task" in read_stored(path)
    except UserError:
        return False
