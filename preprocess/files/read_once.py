"""Parse each data file once for a command, however many steps need its examples."""

from __future__ import annotations

import os
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Callable, Hashable, Iterator, NamedTuple, Sequence, TypeVar

from mrc_base.errors import UserError
from mrc_base.files import PathLike, sha256_of
from mrc_base.log import held_warnings, log

Example = TypeVar("Example")


class _Read(NamedTuple):
    examples: list[Any]
    warnings: list[str]
    contents: list[str]  # the files' hashes


_kept: ContextVar[dict[Hashable, _Read] | None] = ContextVar("files_read", default=None)


@contextmanager
def reading_once() -> Iterator[None]:
    """Keep what `read_once` reads until the block ends."""
    before = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(before)


def read_once(
    paths: Sequence[PathLike], how: Hashable, read: Callable[[], list[Example]]
) -> list[Example]:
    """Call `read`, or repeat its result and its warnings. `how` is all else that it depends on."""
    kept = _kept.get()
    if kept is None:
        return read()
    key = (tuple(map(str, paths)), how)
    # Callers cache windows under the files' present content, so old examples must not pass for it.
    contents = [sha256_of(path) for path in paths if os.path.isfile(path)]
    if key not in kept:
        with held_warnings() as warnings:
            kept[key] = _Read(read(), warnings, contents)
    if kept[key].contents != contents:
        raise UserError(f"{', '.join(map(str, paths))}: changed while being read. Run again.")
    for warning in kept[key].warnings:
        log.warning("%s", warning)
    return list(kept[key].examples)
