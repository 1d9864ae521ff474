"""See what the feature cache holds, and remove what has not been used for a while."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mrc_base.files import remove, remove_drafts
from mrc_base.lock import Lock
from mrc_base.log import log
from preprocess.windows.cache import LOCK, STORE
from preprocess.windows.entries import files_of

_SECONDS_A_DAY = 24 * 60 * 60


class Entry(NamedTuple):
    path: Path
    size: int  # in bytes
    idle_days: float
    files: list[str]  # those that it was built from; none if it is not whole


def entries_in(cache: Path) -> list[Entry]:
    """List the entries, most recently used first, ignoring the user's own files."""
    entries = []
    for path in cache.glob("*"):
        with suppress(FileNotFoundError):  # a build or another prune is changing it
            if _is_entry(path):
                size = sum(each.stat().st_size for each in path.rglob("*") if each.is_file())
                idle = max(0.0, time.time() - path.stat().st_mtime) / _SECONDS_A_DAY
                entries.append(Entry(path, size, idle, files_of(path / STORE)))
    return sorted(entries, key=lambda entry: entry.idle_days)


def prune(cache: Path, idle_days: float) -> list[Entry]:
    """Remove entries unused for `idle_days`, and what killed builds left. Running jobs go on."""
    remove_drafts(cache)
    removed = []
    for entry in entries_in(cache):
        if entry.idle_days >= idle_days or not entry.files:
            try:
                with Lock(entry.path / LOCK, wait=False):
                    if files_of(entry.path / STORE) == entry.files:  # else it has just been built
                        remove(entry.path)
                        removed.append(entry)
            except BlockingIOError:
                log.info(f"{entry.path}: is being built, so it stays")
    return removed


def _is_entry(path: Path) -> bool:
    if not (re.fullmatch("[0-9a-f]{32}", path.name) and path.is_dir()):
        return False
    names = {each.name for each in path.glob("[!.]*")}
    return bool(names) and names <= {LOCK, STORE}
