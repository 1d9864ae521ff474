"""Any task's features, kept by the content of all that shapes them and built once."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import contextmanager, suppress
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from mrc_base.drafts import remove_drafts
from mrc_base.errors import UserError
from mrc_base.file_names import name_files
from mrc_base.files import PathLike, sha256_of
from mrc_base.lock import Lock
from mrc_base.log import held_warnings, log
from preprocess.windows.entries import FORMAT, is_intact, note_files, open_entry, save_entry
from preprocess.windows.features import at_most
from preprocess.windows.parts import Part, TooFewGroups
from preprocess.windows.store import Built
from tokenizations.tokenizer import Tokenizer

LOCK, STORE = "lock", "store"  # in each entry


class DataSource(NamedTuple):
    """A split's files, how to read them, and where their windows are kept."""

    paths: Sequence[PathLike]
    training: bool = False  # examples without a label then get no windows
    limit: int | None = None  # on the number of examples
    encoding: str | None = None
    cache_dir: PathLike | None = None
    part: Part | None = None  # of the files' examples, where some are held out
    left_out: Sequence[str] = ()  # the ids of examples that another split has too

    def __str__(self) -> str:
        return name_files(self.paths)

    def chosen(self, examples: Sequence[Any]) -> Sequence[Any]:
        """Those of the files' examples that the split uses."""
        return self.limited(self.in_part(examples))

    def limited(self, examples: Sequence[Any]) -> Sequence[Any]:
        return at_most(self.limit, examples)

    def in_part(
        self, examples: Sequence[Any], group_of: Callable[[Any], str] = attrgetter("group")
    ) -> Sequence[Any]:
        held = examples if self.part is None else self._held(self.part, examples, group_of)
        if not self.left_out:
            return held
        left_out = set(self.left_out)
        return [each for each in held if each.id not in left_out]

    def _held(
        self, part: Part, examples: Sequence[Any], group_of: Callable[[Any], str]
    ) -> list[Any]:
        try:
            return list(compress(examples, part.holds(list(map(group_of, examples)))))
        except TooFewGroups as count:
            raise UserError(
                f"{self}: has {count} different passage(s) or text(s), too few to cut into "
                f"{part.among} parts. Those that are the same stay on one side."
            ) from None


def cached(
    source: DataSource,
    tokenizer: Tokenizer | None,
    key: Sequence[Any],
    build: Callable[[], Built],
    restore: Callable[..., Any] = tuple,
) -> Built:
    """What `build` makes of the source, memory-mapped. Of many callers at once, only one builds it.

    `key` is JSON: the family, and whatever shapes its windows but the source and the tokenizer.
    `restore` makes an example of its fields, as JSON gives them back.
    """
    files = [str(path) for path in source.paths]
    contents = [sha256_of(file) for file in files]
    how_read = [source.training, source.limit, source.encoding, *(source.part or ())]
    how_read += [source.left_out] if source.left_out else []
    identity = json.dumps([FORMAT, contents, tokenizer and tokenizer.fingerprint, key, how_read])
    fingerprint = hashlib.sha256(identity.encode("ascii")).hexdigest()
    entry = _entry_named(fingerprint[:32], source.cache_dir)
    folder = entry / STORE

    def build_and_save() -> None:
        if folder.exists():
            log.warning("%s: these cached features are damaged; building them again", folder)
        with held_warnings() as warnings:
            built = build()
        changed = [file for file, before in zip(files, contents) if sha256_of(file) != before]
        if changed:
            raise UserError(f"{name_files(changed)}: changed while being read. Run again.")
        save_entry(folder, built, files, warnings)

    if not is_intact(folder):
        with writing_to_cache(entry), Lock(entry / LOCK):
            if not is_intact(folder):  # whoever held the lock may have built it
                build_and_save()
    built, warnings = open_entry(folder, files, restore)
    for warning in warnings:
        log.warning("%s", warning)
    return built


@contextmanager
def growing_entry(name: str, files: Sequence[str], cache_dir: PathLike | None) -> Iterator[Path]:
    """A folder to fill file by file, with what is worked out from `files`. Others wait for it."""
    entry = _entry_named(name, cache_dir)
    with writing_to_cache(entry), Lock(entry / LOCK):
        remove_drafts(entry / STORE)
        note_files(entry / STORE, files)
        yield entry / STORE


def _entry_named(name: str, cache_dir: PathLike | None) -> Path:
    entry = Path(cache_dir or default_cache_dir()).expanduser() / name
    with suppress(OSError):  # a cache that is only read may be read-only
        os.utime(entry)  # so that pruning sees it used
    return entry


def default_cache_dir() -> Path:
    root = os.environ.get("MRC_CACHE") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser() / "run-mrc" / "features"


@contextmanager
def writing_to_cache(entry: Path) -> Iterator[None]:
    """Make a folder of the cache, and say what to do if it cannot be written."""
    try:
        entry.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UserError(
            f"{entry.parent}: cannot write the feature cache: {error.strerror or error}. "
            "Choose another folder with --cache_dir."
        ) from None
