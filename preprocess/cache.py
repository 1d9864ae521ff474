"""Feature stores, kept by the content of all that shapes them and built once."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Iterator, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike, remove_drafts, sha256_of
from mrc_base.log import log
from preprocess.features import at_most
from preprocess.layouts import read_questions
from preprocess.store import WindowStore, build_store
from preprocess.store_files import FORMAT, is_intact, open_store, save_store
from preprocess.windows import WindowShape
from tokenizations.wordpiece import Tokenizer


def load_store(
    paths: Sequence[PathLike],
    tokenizer: Tokenizer,
    shape: WindowShape,
    *,
    training: bool,
    unanswerable: bool,
    limit: int | None = None,
    encoding: str | None = None,
    cache_dir: PathLike | None = None,
) -> WindowStore:
    """The memory-mapped store of these files. Of many callers at once, only one builds it."""
    files = [str(path) for path in paths]
    contents = [sha256_of(file) for file in files]
    vocabulary = [sha256_of(tokenizer.vocab_file), tokenizer.fingerprint]
    key = [FORMAT, contents, vocabulary, astuple(shape), training, unanswerable, limit, encoding]
    fingerprint = hashlib.sha256(json.dumps(key).encode("ascii")).hexdigest()
    folder = Path(cache_dir or default_cache_dir()).expanduser() / fingerprint[:32] / "store"

    def build() -> None:
        if folder.exists():
            log.warning("%s: these cached features are damaged; building them again", folder)
        with _held_warnings() as notices:
            questions = at_most(limit, read_questions(files, encoding))
        if contents != [sha256_of(file) for file in files]:
            raise UserError(f"{', '.join(files)}: changed while being read. Run again.")
        store = build_store(
            questions, tokenizer, shape, training=training, unanswerable=unanswerable
        )
        save_store(store, folder, files, notices)

    if not is_intact(folder):
        with _sole_writer(folder.parent):
            if not is_intact(folder):  # whoever held the lock may have built it
                build()
    store, notices = open_store(folder, files, fingerprint)
    for notice in notices:
        log.warning("%s", notice)
    return store


def default_cache_dir() -> Path:
    root = os.environ.get("MRC_CACHE") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser() / "run-mrc" / "features"


@contextmanager
def _sole_writer(entry: Path) -> Iterator[None]:
    """Lock a cache entry. The system frees the lock of a killed process; we clear its drafts."""
    from filelock import FileLock  # slow to import, and a cache hit does not need it

    try:
        entry.mkdir(parents=True, exist_ok=True)
        with FileLock(str(entry / "lock")):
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
