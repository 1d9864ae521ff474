"""All that a run has warned of, kept as data for its report."""

from __future__ import annotations

import logging
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from mrc.runs.names import FORMAT, WARNINGS
from mrc.runs.shapes import read_stored
from mrc_base.files import write_json
from mrc_base.log import backlog, log

_MOST_KEPT = 1000  # the file is written anew for each


def read_warnings(run: Path) -> list[str]:
    return list(read_stored(run / WARNINGS, {"warnings": [str]}).get("warnings", ()))


@contextmanager
def keeping_warnings(run: Path) -> Iterator[None]:
    """Add the backlog's warnings, and those of the block, to the ones that the run has."""
    keeper = _Keeper(run)
    for record in backlog():
        keeper.handle(record)
    log.addHandler(keeper)
    try:
        yield
    finally:
        log.removeHandler(keeper)


class _Keeper(logging.Handler):
    def __init__(self, run: Path) -> None:
        super().__init__()
        self._path, self._kept = run / WARNINGS, read_warnings(run)

    def emit(self, record: logging.LogRecord) -> None:
        words = record.getMessage().encode("utf-8", "backslashreplace").decode()  # as in log.txt
        is_news = record.levelno == logging.WARNING and words not in self._kept
        if is_news and len(self._kept) < _MOST_KEPT:
            self._kept.append(words)
            with suppress(OSError):  # a full disk is for the run's next write to report
                write_json(self._path, {"format": FORMAT, "warnings": self._kept})
