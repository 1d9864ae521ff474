"""Why a command failed, stored for the sweep that started it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from mrc.runs.names import FORMAT
from mrc.runs.shapes import read_stored
from mrc_base.files import write_json

# It names the file. A variable reaches every rank, and holds even if the flags are refused.
FAILURE_VARIABLE = "MRC_FAILURE_FILE"


def note_failure(cause: str) -> None:
    """The first cause stays: other ranks fail later, and because of it."""
    path = os.environ.get(FAILURE_VARIABLE)
    if path and not os.path.exists(path):
        with suppress(OSError):  # the failure may be a full disk
            write_json(path, {"format": FORMAT, "cause": cause.partition("\n")[0]})


def noted_failure(path: Path) -> str | None:
    return read_stored(path).get("cause")
