"""A cache entry: a folder of memory-mapped arrays, with a checksum for every file."""

from __future__ import annotations

import json
import re
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import atomic_path, read_json, read_object, sha256_of, write_json
from preprocess.windows.dumps import write_array
from preprocess.windows.store import FaultSummary, FeatureData

FORMAT = 5  # part of an entry's name: raise it when the same input would give another entry

_SUMMARY, _CHECKSUMS = "summary.json", "checksums.json"


def save_entry(folder: Path, built: FeatureData, files: list[str], warnings: list[str]) -> None:
    summary = {
        "format": FORMAT,
        "files": files,
        "warnings": warnings,
        "report": built.report,
        "faults": built.faults,
        "labels": built.labels,
    }
    with checksummed(folder) as draft:
        for name, array in {**built.arrays, "examples": _packed(built.load_examples())}.items():
            with (draft / f"{name}.npy").open("wb") as file:
                write_array(file, array)
        write_json(draft / _SUMMARY, summary, indent=None)


@contextmanager
def checksummed(folder: Path, key: str | None = None) -> Iterator[Path]:
    """Yield an empty draft of `folder`, which takes its place with a checksum for every file.

    `key` says what the content is, so that the folder cannot pass for another.
    """
    with atomic_path(folder) as draft:
        draft.mkdir()
        yield draft
        write_json(draft / _CHECKSUMS, _checksums(draft, key))


def note_files(folder: Path, files: Sequence[str]) -> None:
    """Record the data files of an entry that `save_entry` does not write."""
    write_json(folder / _SUMMARY, {"files": list(files)})


def is_intact(folder: Path, key: str | None = None) -> bool:
    try:
        return read_json(folder / _CHECKSUMS) == _checksums(folder, key)
    except UserError:
        return False


def files_of(folder: Path) -> list[str]:
    """Return the data files that an entry was built from; none if it is missing or damaged."""
    try:
        return list(map(str, read_object(folder / _SUMMARY).get("files", ())))
    except UserError:
        return []


def open_entry(
    folder: Path, files: list[str], restore: Callable[..., Any]
) -> tuple[FeatureData, list[str]]:
    """Load an entry and its warnings. Both name `files`, even if it was built from copies."""
    summary = read_json(folder / _SUMMARY)
    moved = {old: new for old, new in zip(summary["files"], files) if old != new}
    renamed = partial(_renamed, moved)
    # Mapped arrays outlive the clearing of the cache. A plain view indexes faster than a memmap.
    arrays = {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
    packed = arrays.pop("examples")

    def load_examples() -> list[Any]:
        texts, rows = json.loads(packed.tobytes())
        examples = [restore(*[texts[x] if type(x) is int else x for x in row]) for row in rows]
        return [x._replace(source=renamed(x.source)) for x in examples] if moved else examples

    count, first_few, first_of_kind, causes = summary["faults"]
    firsts = {kind: renamed(line) for kind, line in first_of_kind.items()}
    faults = FaultSummary(count, list(map(renamed, first_few)), firsts, causes)
    built = FeatureData(arrays, summary["report"], load_examples, faults, summary["labels"])
    return built, list(map(renamed, summary["warnings"]))


def _packed(examples: Sequence[Iterable[object]]) -> np.ndarray:
    """Encode examples as JSON with a table of strings, so that a passage is stored once."""
    numbers: dict[str, int] = {}
    rows = [
        [numbers.setdefault(x, len(numbers)) if isinstance(x, str) else x for x in example]
        for example in examples
    ]
    packed = json.dumps([list(numbers), rows], ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(packed.encode("utf-8", "surrogatepass"), np.uint8)


def _renamed(moved: dict[str, str], message: str) -> str:
    if not moved:
        return message
    whole_path = rf"(?<![^\s(])({'|'.join(map(re.escape, moved))})(?![^\s,:;)])"
    return re.sub(whole_path, lambda match: moved[match.group()], message)


def _checksums(folder: Path, key: str | None) -> dict[str, str]:
    paths = {*folder.glob("*.json"), *folder.glob("*.npy")} - {folder / _CHECKSUMS}
    checksums = {path.name: sha256_of(path) for path in sorted(paths)}
    return {**checksums, "key": key} if key else checksums
