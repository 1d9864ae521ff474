"""The one logger. The command line sends it to stderr, and a run to its log file too."""

from __future__ import annotations

import logging
import re
from collections import deque
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Iterable, Iterator

log = logging.getLogger("mrc")
_held: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)
_shown: ContextVar[set[str] | None] = ContextVar("shown_warnings", default=None)

# Control codes but for tabs and line ends, and the marks that reorder what follows them.
_COMMANDS = re.compile(r"(?!\r\n)[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape all that a terminal would obey. JSON stays JSON, and means the same."""
    return _COMMANDS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _clean(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


def _hold(record: logging.LogRecord) -> bool:
    held = _held.get()
    if held is None or record.levelno != logging.WARNING:
        return True
    held.append(record.getMessage())
    return False


log.addFilter(_clean)
log.addFilter(_hold)


class Wording(logging.Formatter):
    """Begins a warning or an error with its level."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.levelno >= logging.WARNING:
            record.message = f"{record.levelname.lower()}: {record.message}"
        return super().formatMessage(record)


class Backlog(logging.Handler):
    """Keeps what is logged before a run knows its folder, so that the log file begins with it."""

    def __init__(self) -> None:
        super().__init__()
        self.records: deque[logging.LogRecord] = deque(maxlen=1000)

    def emit(self, record: logging.LogRecord) -> None:
        self.records.append(record)


def backlog() -> list[logging.LogRecord]:
    return [record for each in log.handlers if isinstance(each, Backlog) for record in each.records]


@contextmanager
def also_logging_to(paths: Iterable[Path]) -> Iterator[None]:
    """Append the backlog, all that is logged in the block, and the error that ends it."""
    files = []
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = logging.StreamHandler(path.open("a", encoding="utf-8", errors="backslashreplace"))
        file.setFormatter(Wording("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        for record in backlog():
            file.handle(record)
        log.addHandler(file)
        files.append(file)
    try:
        yield
    except Exception as error:
        cause = printable(f"Stopped by {type(error).__name__}: {error}")
        for file in files:
            file.handle(logging.makeLogRecord({"msg": cause, "levelno": logging.INFO}))
        raise
    finally:
        for file in files:
            log.removeHandler(file)
            file.stream.close()


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, for the caller to store or to show later."""
    held: list[str] = []
    before = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(before)


def warn_once(message: str) -> None:
    """Warn, unless the same message was already shown within `without_repeats`."""
    shown = _shown.get()
    if shown is not None and _held.get() is None:  # whoever collects warnings needs them all
        if printable(message) in shown:
            return
        shown.add(printable(message))
    log.warning("%s", message)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Remember what `warn_once` shows, until the outermost such block ends."""
    shown = _shown.get()
    before = _shown.set(set() if shown is None else shown)
    try:
        yield
    finally:
        _shown.reset(before)
