"""A run folder and its seeds. In training, only rank 0 touches it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from mrc.runs.names import RESULTS, SETTINGS
from mrc.runs.seed_folder import SeedFolder, numbered_in
from mrc.runs.shapes import read_stored
from mrc_base.errors import UserError
from mrc_base.lock import Lock
from mrc_base.log import log


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def seed(self, seed: int) -> SeedFolder:
        return SeedFolder(self.path / f"seed_{seed}")

    def seeds(self) -> dict[int, SeedFolder]:
        """Those that have a folder, in order."""
        return {seed: self.seed(seed) for seed in numbered_in(self.path, "seed")}

    def holds_a_run(self) -> bool:
        named = any((self.path / name).is_file() for name in (SETTINGS, RESULTS))
        return named and bool(self.seeds())

    def finished(self) -> dict[int, dict[str, Any]]:
        """The result of each finished seed. Its own folder says so, since results.json may lag."""
        results = {seed: folder.result() for seed, folder in self.seeds().items()}
        return {seed: result for seed, result in results.items() if result}

    def results(self) -> dict[int, dict[str, Any]]:
        """`finished`, and what results.json recalls of seeds whose folders were since deleted."""
        listed = read_stored(self.path / RESULTS, {"seeds": [{"seed": int}]}).get("seeds", ())
        gone = {each["seed"]: each for each in listed if not self.seed(each["seed"]).has_work()}
        return dict(sorted({**gone, **self.finished()}.items()))

    def best_model(self) -> Path:
        """That of the best finished seed or, with no dev scores, of the first."""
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

    def asked_or_begun(self) -> list[int]:
        # A folder alone makes no seed: --overwrite leaves one that holds a file of the user's.
        begun = [seed for seed, folder in self.seeds().items() if folder.has_work()]
        return list(dict.fromkeys([*read_stored(self.path / SETTINGS).get("seed", ()), *begun]))

    def locked(self) -> Lock:
        """Hold the folder against other runs."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return Lock(self.path / ".lock", wait=False)
        except BlockingIOError:
            raise UserError(
                f"{self.path}: another run is using this folder. Wait, or choose --checkpoint_dir."
            ) from None
        except OSError as error:
            raise UserError(f"{self.path}: cannot be a run folder: {error.strerror}") from None


def model_meant_by(name: str) -> str:
    """Where one model is wanted, a run or a finished seed stands for its best."""
    path = Path(os.path.expanduser(name))
    run, seed = RunFolder(path), SeedFolder(path)
    if not (run.holds_a_run() or (seed.best.is_dir() and seed.result())):
        return name
    best = run.best_model() if run.holds_a_run() else seed.best
    log.info(f"{name} stands for its best model, {best}")
    return str(best)
