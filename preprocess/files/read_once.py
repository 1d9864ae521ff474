"""Parse each file once for a command, and show its warnings once, however many steps need it.

Outside `reading_once`, as in a program that uses `Reader`, nothing is kept.
"""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Callable, Hashable, Iterator, NamedTuple, Sequence, TypeVar, cast

from mrc_base.errors import UserError
from mrc_base.files import PathLike, sha256_of
from mrc_base.log import held_warnings, warn_once, without_repeats

T = TypeVar("T")

_CLOCK_TICK = 2  # seconds; the coarsest that file systems keep times in


class _Kept(NamedTuple):
    results: dict[Hashable, tuple[object, list[str]]]  # each with its warnings
    hashes: dict[Hashable, str]  # by a file's identity, size and times


_kept: ContextVar[_Kept | None] = ContextVar("files_read", default=None)


@contextmanager
def reading_once() -> Iterator[None]:
    """Keep what is read until the block ends. Every subcommand runs in one such block."""
    before = _kept.set(_Kept({}, {}))
    try:
        with without_repeats():
            yield
    finally:
        _kept.reset(before)


def forget_files() -> None:
    """Free all that was read, before long work. Warnings that were shown are not shown again."""
    kept = _kept.get()
    if kept is not None:
        kept.results.clear()


def read_once(paths: Sequence[PathLike], how: Hashable, read: Callable[[], list[T]]) -> list[T]:
    """Return the examples that `read` finds in the files. `how` is all else that they depend on."""
    if _kept.get() is None:
        return read()

    def hashes() -> list[str]:
        return [content_hash(path) for path in paths if os.path.isfile(path)]

    before, examples = compute_once((tuple(map(str, paths)), how), lambda: (hashes(), read()))
    # Callers cache windows under the files' present content, so old examples must not pass for it.
    if hashes() != before:
        raise UserError(f"{', '.join(map(str, paths))}: changed while being read. Run again.")
    return list(examples)


def compute_once(key: Hashable, compute: Callable[[], T]) -> T:
    """Call `compute`, or return what it gave earlier in this command under the same key."""
    kept = _kept.get()
    if kept is None:
        return compute()
    if key not in kept.results:
        with held_warnings() as warnings:
            kept.results[key] = compute(), warnings
    result, warnings = kept.results[key]
    for warning in warnings:  # at every use, so that the feature cache can store them
        warn_once(warning)
    return cast(T, result)


def content_hash(path: PathLike) -> str:
    """Hash a file. Within a command it is hashed again only if it may have changed."""
    kept = _kept.get()
    if kept is None or not os.path.isfile(path):
        return sha256_of(path)
    status = os.stat(path)
    # As in git's index: a file that was just written could change again and keep its times.
    if time.time() - status.st_ctime < _CLOCK_TICK:
        return sha256_of(path)
    key = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if key not in kept.hashes:
        kept.hashes[key] = sha256_of(path)
    return kept.hashes[key]
