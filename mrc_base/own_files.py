"""Replace or remove only the files that we wrote and that nobody has edited since.

Each folder that we write to has a hidden record of our files' checksums. While files are being
replaced it lists both their old and their new content, so it holds whenever a kill comes.
"""

from __future__ import annotations

import os
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ContextManager, Dict, Iterable, Iterator, List, Sequence

from mrc_base.errors import NewerFormat, UserError
from mrc_base.files import (
    atomic_files,
    is_draft,
    locked_folder,
    read_versioned,
    sha256_of,
    write_json,
)

RECORD = ".mrc-files"
FORMAT = 1

Record = Dict[str, List[str]]  # the checksums that a file may have, by its path in the folder

_FROM_FILE_MANAGERS = (".DS_Store", "Thumbs.db")


class OwnFiles:
    """Our files in a folder where users keep theirs too. A name may be a file's or a folder's."""

    advice = "Move it, or choose another --output_dir."

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def record(self) -> Record:
        """Read the checksums. A missing or damaged record is empty, so no file counts as ours."""
        try:
            listed = read_versioned(self.folder / RECORD, FORMAT).get("files")
        except NewerFormat:
            raise
        except UserError:
            return {}
        entries = listed.items() if isinstance(listed, dict) else ()
        return {name: checksums for name, checksums in entries if isinstance(checksums, list)}

    def recognises(self, name: str, record: Record) -> bool:
        """Say whether a file is ours despite the record.

        Subclasses know earlier releases' files.
        """
        return False

    def check(self, names: Iterable[str]) -> None:
        """Raise an error if replacing or removing these would lose a file of the user's."""
        if self.folder.is_dir():
            with locked_folder(self.folder):
                self._checked(names, self.record(), {})

    def replacing(self, names: Sequence[str] = ()) -> ContextManager[Path]:
        """Write files as `atomic_files` does, checking the old ones just before they go."""
        return atomic_files(self.folder, names, self._recording)

    def write_json(self, name: str, value: object) -> None:
        with self.replacing() as draft:
            write_json(draft / name, value)

    @contextmanager
    def _recording(self, draft: Path, names: Sequence[str]) -> Iterator[None]:
        record, new = self.record(), checksums_of(draft)
        old = self._checked(names, record, new)
        others = {name: each for name, each in record.items() if name.split("/")[0] not in names}
        both = {name: [each[name] for each in (old, new) if name in each] for name in [*old, *new]}
        self._store({**others, **both})
        yield
        with suppress(OSError):  # the files are in place, and the record above covers them
            self._store({**others, **{name: [checksum] for name, checksum in new.items()}})

    def _checked(self, names: Iterable[str], record: Record, new: dict[str, str]) -> dict[str, str]:
        """Hash the existing files, and refuse any that is neither ours nor the same as in `new`."""
        found = {}
        for name, path in _files_under(self.folder, names).items():
            is_plain = path.is_file() and not path.is_symlink()
            if is_plain:
                found[name] = sha256_of(path)
                known = [*record.get(name, ()), new.get(name)]
                if found[name] in known or self.recognises(name, record):
                    continue
            cause = (
                "has changed since run-mrc wrote it"
                if name in record
                else "run-mrc has no record of writing"
            )
            raise UserError(
                f"{self.folder}: holds {name}, which {cause} and which would be lost. {self.advice}"
            )
        return found

    def _store(self, record: Record) -> None:
        write_json(self.folder / RECORD, {"format": FORMAT, "files": dict(sorted(record.items()))})


def checksums_of(folder: Path) -> dict[str, str]:
    """Hash every file in a folder, by its relative path."""
    files = _files_under(folder, sorted(os.listdir(folder)))
    return {name: sha256_of(path) for name, path in files.items()}


def _files_under(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """List the files under these names. A link counts as a file, and is not followed."""
    files = {}
    for name in names:
        path = folder / name
        if is_draft(path) or path.name in _FROM_FILE_MANAGERS:
            continue
        if path.is_dir() and not path.is_symlink():
            files.update(_files_under(folder, [f"{name}/{x}" for x in sorted(os.listdir(path))]))
        elif os.path.lexists(path):
            files[name] = path
    return files
