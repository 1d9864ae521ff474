"""Checkpoints: folders that are written atomically, and verified by checksum when read."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence
from zipfile import ZipFile

import numpy as np

from mrc.runs.progress import Progress
from mrc_base.errors import NewerFormat, UserError
from mrc_base.files import (
    atomic_path,
    read_json,
    read_versioned,
    remove,
    remove_drafts,
    sha256_of,
    write_json,
)
from mrc_base.log import log

FORMAT = 1
_MANIFEST, _PROGRESS, _STATE, _BEST = "checkpoint.json", "progress.json", "state.npz", "best_so_far"


class Checkpoint(NamedTuple):
    progress: Progress
    state: dict[str, np.ndarray]  # weights, slots, loss scale and step, by variable name
    best_so_far: list[Path]  # its copies of best/ and of the dev predictions


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def steps(self) -> list[int]:
        matches = (re.fullmatch(r"step_(\d+)", path.name) for path in self.folder.glob("step_*"))
        return sorted(int(match[1]) for match in matches if match)

    def save(
        self,
        progress: Progress,
        state: Mapping[str, np.ndarray],
        best_so_far: Sequence[Path],
        keep: int,
    ) -> None:
        """Write a checkpoint, and only then remove older ones, so that a full disk loses none."""
        with atomic_path(self._path(progress.step)) as draft:
            (draft / _BEST).mkdir(parents=True)
            _write_arrays(draft / _STATE, state)
            write_json(draft / _PROGRESS, asdict(progress), indent=None)
            for path in best_so_far:
                copy(path, draft / _BEST / path.name)
            write_json(draft / _MANIFEST, {"format": FORMAT, "sha256": _hashes(draft)})
        for step in self.steps()[:-keep]:
            remove(self._path(step))

    def load(self, step: int | None = None) -> Checkpoint | None:
        """Read the checkpoint of `step`, or the newest intact one, and remove any later ones."""
        found = self._newest_intact() if step is None else self._requested(step)
        for later in self.steps():
            if found is None or later > found.progress.step:
                remove(self._path(later))
        return found

    def clear(self) -> None:
        """Remove every checkpoint, but not the user's files beside them, such as a renamed copy."""
        for step in self.steps():
            remove(self._path(step))
        remove_drafts(self.folder)
        with suppress(OSError):
            self.folder.rmdir()

    def _requested(self, step: int) -> Checkpoint:
        if step not in self.steps():
            there = ", ".join(map(str, self.steps())) or "none"
            raise UserError(
                f"--resume_step {step}: {self.folder} has no such step. It has: {there}"
            )
        return self._read(step)

    def _newest_intact(self) -> Checkpoint | None:
        for step in reversed(self.steps()):
            try:
                return self._read(step)
            except NewerFormat:
                raise
            except UserError as error:
                cause = error.__context__
                if isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError):
                    raise  # it may be read tomorrow, so it must not be removed as damaged
                instead = "the start" if step == self.steps()[0] else "the one before"
                log.warning(f"checkpoint {step} is damaged, so going back to {instead}: {error}")
        return None

    def _read(self, step: int) -> Checkpoint:
        folder = self._path(step)
        if read_versioned(folder / _MANIFEST, FORMAT).get("sha256") != _hashes(folder):
            raise UserError(f"{folder}: its files do not match their checksums")
        with np.load(folder / _STATE) as archive:
            state = dict(archive)
        progress = Progress(**read_json(folder / _PROGRESS))
        return Checkpoint(progress, state, sorted((folder / _BEST).glob("[!.]*")))

    def _path(self, step: int) -> Path:
        return self.folder / f"step_{step}"


def copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target)
    else:
        shutil.copyfile(source, target)


def _write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write an .npz file. On a full disk `np.savez` leaves it open, to fail again later."""
    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array)


def _hashes(folder: Path) -> dict[str, str]:
    # Hidden files are not ours: file managers leave them about.
    files = (path for path in folder.rglob("[!.]*") if path.is_file() and path.name != _MANIFEST)
    return {path.relative_to(folder).as_posix(): sha256_of(path) for path in sorted(files)}
