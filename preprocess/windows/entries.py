"""A cache entry: a folder of memory-mapped arrays, with a checksum for every file."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import atomic_path, read_json, sha256_of, write_json

FORMAT = 1  # raise it when the same input would give other features

_SUMMARY, _CHECKSUMS = "summary.json", "checksums.json"


class Entry(NamedTuple):
    arrays: dict[str, np.ndarray]  # mapped, so that clearing the cache cannot break a run under way
    about: dict[str, Any]
    notices: list[str]  # what was logged while it was built
    fingerprint: str
    moved: dict[str, str]  # from the paths that it was built from to those of today's copies

    def renamed(self, message: str) -> str:
        """`message`, naming the caller's files even if the entry was built from copies of them."""
        if not self.moved:
            return message
        whole_path = rf"(?<![^\s(])({'|'.join(map(re.escape, self.moved))})(?![^\s,:;)])"
        return re.sub(whole_path, lambda match: self.moved[match.group()], message)


def save_entry(
    folder: Path,
    arrays: Mapping[str, np.ndarray],
    about: Mapping[str, Any],
    files: list[str],
    notices: list[str],
) -> None:
    summary = {"format": FORMAT, "files": files, "notices": notices, "about": about}
    with atomic_path(folder) as draft:
        draft.mkdir()
        for name, array in arrays.items():
            np.save(draft / f"{name}.npy", array)
        write_json(draft / _SUMMARY, summary, indent=None)
        write_json(draft / _CHECKSUMS, _checksums(draft))


def is_intact(folder: Path) -> bool:
    try:
        return read_json(folder / _CHECKSUMS) == _checksums(folder)
    except UserError:
        return False


def open_entry(folder: Path, files: list[str], fingerprint: str) -> Entry:
    summary = read_json(folder / _SUMMARY)
    moved = {old: new for old, new in zip(summary["files"], files) if old != new}
    # A plain view indexes faster than a memmap.
    arrays = {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
    return Entry(arrays, summary["about"], summary["notices"], fingerprint, moved)


def pack_json(value: Any) -> np.ndarray:
    """As an array, for what is large and need not be parsed by every user of an entry."""
    packed = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(packed.encode("utf-8", "surrogatepass"), np.uint8)


def unpack_json(packed: np.ndarray) -> Any:
    return json.loads(packed.tobytes())


def _checksums(folder: Path) -> dict[str, str]:
    paths = [folder / _SUMMARY, *sorted(folder.glob("*.npy"))]
    return {path.name: sha256_of(path) for path in paths}
