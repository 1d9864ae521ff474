"""Find a run's dev files again. Their hashes tell whether they are still the same."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from mrc.experiments.stored_run import StoredRun
from mrc_base.errors import UserError
from mrc_base.files import sha256_of


class Missing(Exception):
    """A part of the report cannot be made. The page says why, in the words of this message."""


def find_dev_files(run: StoredRun) -> list[Path]:
    if not run.settings["dev_file"]:
        raise Missing("This run has no dev file.")
    named = zip(run.settings["dev_file"], run.settings["inputs"]["dev_file"])
    return [_find(name, digest, run.folder) for name, digest in named]


def are_unchanged(run: StoredRun, files: Sequence[str]) -> bool:
    return sorted(map(sha256_of, files)) == sorted(run.settings["inputs"]["dev_file"])


def _find(name: str, digest: str, run_folder: Path) -> Path:
    # A relative path began where training did, which is most often above the run folder.
    starts = [Path(), run_folder.resolve(), *run_folder.resolve().parents]
    fate = "is no longer there"
    for path in dict.fromkeys(start / name for start in starts):
        try:
            if not path.is_file():
                continue
            if sha256_of(path) == digest:
                return path
            fate = "has changed since training"
        except (OSError, UserError):
            fate = "cannot be read"
    raise Missing(f"The dev file {name} {fate}. Name it with `report RUN --dev_file PATH`.")
