"""The files of a run folder: their names, and how its JSON files are read and written."""

from __future__ import annotations

import logging
import os
import reprlib
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from mrc_base.errors import UserError
from mrc_base.files import JsonObject, read_versioned, write_json
from mrc_base.log import backlog, log

FORMAT = 1

SETTINGS = "settings.json"
RESULTS = "results.json"
REPORT = "report.json"
PAGE = "report.html"
LOG = "log.txt"
WARNINGS = "warnings.json"
MISTAKES_FILES = ("mistakes.html", "doubtful_labels.csv")

# In each seed's folder.
PLANNED = "planned.json"
RESULT = "result.json"
METRICS = "metrics.jsonl"
BEST = "best"
PREDICTION_FILES = ("predictions.json", "nbest.json", "null_odds.json")
LABEL_PROBABILITIES = "label_probabilities.json"
DEV_FILES = (*PREDICTION_FILES, LABEL_PROBABILITIES)
BEST_SO_FAR = (BEST, *DEV_FILES)
TEST_FILES = tuple(f"test_{name}" for name in PREDICTION_FILES)
EVENTS = "tensorboard"
TRACKERS = "trackers.json"

# A sweep sets this to a file's path. A variable reaches every rank, even if the flags are refused.
FAILURE_VARIABLE = "MRC_FAILURE_FILE"

_MAX_WARNINGS = 1000  # the file is rewritten for each


def read_stored(path: Path, schema: Mapping[str, object] | None = None) -> JsonObject:
    """Read and validate one of our JSON files. The result is empty if there is no such file."""
    if not path.exists():
        return {}
    stored = read_versioned(path, FORMAT)
    validate_json(path, stored, schema or {})
    return stored


def validate_json(path: Path, value: object, schema: object, name: str = "") -> None:
    """Raise an error that names the damaged field, if `value` does not match the schema.

    A schema is a type or a tuple of types, a list of its items' schema, or a dict of the
    required keys' schemas.
    """
    if isinstance(schema, list) and isinstance(value, list):
        for item in value:
            validate_json(path, item, schema[0], name)
    elif isinstance(schema, dict) and isinstance(value, dict):
        for key, inner in schema.items():
            full_name = f"{name}.{key}" if name else key
            if key not in value:
                raise UserError(f'{path}: is damaged: it has no "{full_name}"')
            validate_json(path, value[key], inner, full_name)
    elif not (isinstance(schema, (type, tuple)) and isinstance(value, schema)):
        raise UserError(f'{path}: is damaged: "{name}" holds {reprlib.repr(value)}')


# Prediction files. Each is a JSON object with an entry for each example.


def write_predictions(folder: Path, files: Mapping[str, object], prefix: str = "") -> None:
    for name, content in files.items():
        write_json(folder / f"{prefix}{name}", content, _indent(name))


def join_predictions(parts: Sequence[Path], whole: Path) -> None:
    """Write the bytes of one file with all the parts' entries, reading one part at a time."""
    comma, end = (b",", b"\n}\n") if _indent(whole.name) else (b", ", b"}\n")
    with whole.open("wb") as file:
        lead = b"{"
        for part in parts:
            entries = part.read_bytes()[1 : -len(end)]
            if entries:
                file.write(lead + entries)
                lead = comma
        file.write(end if lead == comma else b"{}\n")


def _indent(name: str) -> int | None:
    """Indent only the file that people read, since indenting makes json slow."""
    return 2 if name == "predictions.json" else None


# All that a run has warned of, for its report.


def read_warnings(run: Path) -> list[str]:
    return list(read_stored(run / WARNINGS, {"warnings": [str]}).get("warnings", ()))


@contextmanager
def recording_warnings(run: Path) -> Iterator[None]:
    """Add to warnings.json the warnings so far, and those that are logged in the block."""
    recorder = _WarningRecorder(run)
    for record in backlog():
        recorder.handle(record)
    log.addHandler(recorder)
    try:
        yield
    finally:
        log.removeHandler(recorder)


class _WarningRecorder(logging.Handler):
    def __init__(self, run: Path) -> None:
        super().__init__()
        self._path, self._kept = run / WARNINGS, read_warnings(run)

    def emit(self, record: logging.LogRecord) -> None:
        words = record.getMessage().encode("utf-8", "backslashreplace").decode()  # as in log.txt
        is_new = record.levelno == logging.WARNING and words not in self._kept
        if is_new and len(self._kept) < _MAX_WARNINGS:
            self._kept.append(words)
            with suppress(OSError):  # a full disk is for the run's next write to report
                write_json(self._path, {"format": FORMAT, "warnings": self._kept})


# Why a command failed, for the sweep that started it.


def record_failure(cause: str) -> None:
    """Store the cause, unless there is one: other ranks fail later, and because of the first."""
    path = os.environ.get(FAILURE_VARIABLE)
    if path and not os.path.exists(path):
        with suppress(OSError):  # the failure may be a full disk
            write_json(path, {"format": FORMAT, "cause": cause.partition("\n")[0]})


def recorded_failure(path: Path) -> str | None:
    return read_stored(path).get("cause")
