"""The feature cache. An entry is built once, and named by a hash of all that shapes it."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import contextmanager, suppress
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence, TypeVar

from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files, remove_drafts
from mrc_base.lock import Lock
from mrc_base.log import held_warnings, log, warn_once
from preprocess.files.read_once import content_hash
from preprocess.windows.entries import FORMAT, is_intact, note_files, open_entry, save_entry
from preprocess.windows.features import at_most
from preprocess.windows.parts import Part, TooFewGroups
from preprocess.windows.store import FeatureData
from tokenizations.tokenizer import Tokenizer

LOCK, STORE = "lock", "store"  # in each entry

E = TypeVar("E")  # an example, with an `id` and a `group`


class DataSource(NamedTuple):
    """A split's files, how to read them, and where their windows are kept."""

    paths: Sequence[PathLike]
    training: bool = False  # examples without a label then get no windows
    limit: int | None = None  # on the number of examples
    encoding: str | None = None
    cache_dir: PathLike | None = None
    part: Part | None = None  # of the files' examples, where some are held out
    left_out: Sequence[str] = ()  # the ids of examples that another split has too
    fold: int | None = None  # of cross-validation, where `part` is one

    def __str__(self) -> str:
        return name_files(self.paths)

    def chosen(self, examples: Sequence[E]) -> Sequence[E]:
        """Select those of the files' examples that the split uses."""
        return self.limited(self.in_part(examples))

    def limited(self, examples: Sequence[E]) -> Sequence[E]:
        return at_most(self.limit, examples)

    def in_part(
        self, examples: Sequence[E], group_of: Callable[[E], str] = attrgetter("group")
    ) -> Sequence[E]:
        """Select the split's share of the examples, without those that are `left_out`."""
        held = examples if self.part is None else self._held(self.part, examples, group_of)
        if not self.left_out:
            return held
        left_out, id_of = set(self.left_out), attrgetter("id")
        return [each for each in held if id_of(each) not in left_out]

    def _held(self, part: Part, examples: Sequence[E], group_of: Callable[[E], str]) -> list[E]:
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
    key: Sequence[object],
    build: Callable[[], FeatureData],
    restore: Callable[..., object] = tuple,
) -> FeatureData:
    """Return what `build` makes of the source, memory-mapped. Only one process at a time builds.

    `key` is JSON: the family, and whatever shapes its windows but the source and the tokenizer.
    `restore` makes an example of its fields, as JSON gives them back.
    """
    files = [str(path) for path in source.paths]
    contents = [content_hash(file) for file in files]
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
        changed = [file for file, before in zip(files, contents) if content_hash(file) != before]
        if changed:
            raise UserError(f"{name_files(changed)}: changed while being read. Run again.")
        save_entry(folder, built, files, list(dict.fromkeys(warnings)))

    if not is_intact(folder):
        with writing_to_cache(entry), Lock(entry / LOCK):
            if not is_intact(folder):  # whoever held the lock may have built it
                build_and_save()
    built, warnings = open_entry(folder, files, restore)
    if not source.fold:  # the warnings for all of the training data cover each fold
        for warning in warnings:
            warn_once(warning)
    return built


@contextmanager
def growing_entry(name: str, files: Sequence[str], cache_dir: PathLike | None) -> Iterator[Path]:
    """Lock an entry and yield its folder, to fill with what is computed from `files`."""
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
