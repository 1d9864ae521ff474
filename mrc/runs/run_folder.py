"""A run folder and its seeds. In training, only rank 0 touches it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from mrc.runs.names import RESULTS, SETTINGS
from mrc.runs.seed_folder import SeedFolder
from mrc.runs.shapes import read_stored
from mrc_base.errors import UserError
from mrc_base.lock import Lock


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def seed(self, seed: int) -> SeedFolder:
        return SeedFolder(self.path / f"seed_{seed}")

    def seeds(self) -> dict[int, SeedFolder]:
        """Those that have a folder, in order."""
        matches = (re.fullmatch(r"seed_(\d+)", path.name) for path in self.path.glob("seed_*"))
        return {seed: self.seed(seed) for seed in sorted(int(each[1]) for each in matches if each)}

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
