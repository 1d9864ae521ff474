"""Any task's features, kept by the content of all that shapes them and built once."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence, Tuple

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import PathLike, remove_drafts, sha256_of
from mrc_base.lock import Lock
from mrc_base.log import log
from preprocess.windows.entries import FORMAT, Entry, is_intact, open_entry, save_entry
from tokenizations.wordpiece import Tokenizer

Built = Tuple[Mapping[str, np.ndarray], Mapping[str, Any]]  # arrays, and JSON about them


def cached(
    paths: Sequence[PathLike],
    tokenizer: Tokenizer,
    key: Sequence[Any],
    build: Callable[[], Built],
    cache_dir: PathLike | None = None,
) -> Entry:
    """What `build` makes of these files. Of many callers at once, only one builds it.

    `key` is JSON: the kind of features, and every setting that shapes them.
    """
    files = [str(path) for path in paths]
    contents = [sha256_of(file) for file in files]
    vocabulary = [sha256_of(tokenizer.vocab_file), tokenizer.fingerprint]
    identity = json.dumps([FORMAT, contents, vocabulary, key])
    fingerprint = hashlib.sha256(identity.encode("ascii")).hexdigest()
    folder = Path(cache_dir or default_cache_dir()).expanduser() / fingerprint[:32] / "store"

    def build_and_save() -> None:
        if folder.exists():
            log.warning("%s: these cached features are damaged; building them again", folder)
        with _held_warnings() as notices:
            arrays, about = build()
        if contents != [sha256_of(file) for file in files]:
            raise UserError(f"{', '.join(files)}: changed while being read. Run again.")
        save_entry(folder, arrays, about, files, notices)

    if not is_intact(folder):
        with _sole_writer(folder.parent):
            if not is_intact(folder):  # whoever held the lock may have built it
                build_and_save()
    entry = open_entry(folder, files, fingerprint)
    for notice in entry.notices:
        log.warning("%s", entry.renamed(notice))
    return entry


def default_cache_dir() -> Path:
    root = os.environ.get("MRC_CACHE") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser() / "run-mrc" / "features"


@contextmanager
def _sole_writer(entry: Path) -> Iterator[None]:
    """Lock a cache entry. The system frees the lock of a killed process; we clear its drafts."""
    try:
        entry.mkdir(parents=True, exist_ok=True)
        with Lock(entry / "lock"):
            remove_drafts(entry)
            yield
    except OSError as error:
        raise UserError(
            f"{entry.parent}: cannot write the feature cache: {error.strerror or error}. "
            "Choose another folder with --cache_dir."
        ) from None


@contextmanager
def _held_warnings() -> Iterator[list[str]]:
    """Collect warnings instead of showing them, so that every user of the entry can show them."""
    held: list[str] = []

    def hold(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            held.append(record.getMessage())
        return record.levelno != logging.WARNING

    log.addFilter(hold)
    try:
        yield held
    finally:
        log.removeFilter(hold)
