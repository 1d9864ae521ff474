"""Find a run's dev or test files again. Their hashes tell whether they are still the same."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from mrc.runs.stored_run import StoredRun
from mrc_base.errors import UserError


class Missing(Exception):
    """A part of a report or a comparison cannot be made. The user is told why, in these words."""

    def __init__(self, fact: str, remedy: str | None = None) -> None:
        super().__init__(f"{fact} Name it with `{remedy}`." if remedy else fact)
        self.fact = fact


def find_dev_files(run: StoredRun) -> list[Path]:
    if not run.files("dev"):
        raise Missing("This run has no dev file.")
    return find_files(run, "dev", "report RUN --dev_file PATH")


def find_files(run: StoredRun, split: str, remedy: str) -> list[Path]:
    """`remedy` is what the user can type when a file is gone."""
    found = []
    for name, digest in zip(run.files(split), run.hashes(split)):
        try:
            found.append(_find(name, digest, run))
        except Missing as fate:
            raise Missing(f"The {split} file {name} {fate}.", remedy) from None
    return found


def as_in_training(run: StoredRun, files: Sequence[str]) -> list[str] | None:
    """The dev files in training's order, which made-up ids depend on, or None if they differ."""
    digests, stored = list(map(run.task.data.fingerprint, files)), run.hashes("dev")
    if sorted(digests) != sorted(stored):
        return None
    return [files[digests.index(digest)] for digest in stored]


def _find(name: str, digest: str, run: StoredRun) -> Path:
    # A relative path began where training did, which is most often above the run folder.
    starts = [Path(), run.folder.resolve(), *run.folder.resolve().parents]
    fate = "is no longer there"
    for path in dict.fromkeys(start / name for start in starts):
        try:
            if not path.exists():
                continue
            if run.task.data.fingerprint(str(path)) == digest:
                return path
            fate = "has changed since training"
        except (OSError, UserError):
            fate = "cannot be read"
    raise Missing(fate)
