"""What training and its trackers tell each other, and what a tracker remembers of a seed."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

from mrc.runs.names import FORMAT, TRACKERS
from mrc.runs.shapes import read_stored
from mrc_base.files import write_json
from mrc_base.lock import Lock

# How a seed ends, in MLflow's words.
FINISHED, FAILED, KILLED = "FINISHED", "FAILED", "KILLED"

PROJECT = "run-mrc"  # the experiment or project, unless the user names one


class MetricValue(NamedTuple):
    name: str
    step: int
    value: float


Send = Callable[[Sequence[MetricValue]], None]


class TrackerFailed(Exception):
    """Its message explains the failure by itself, so it is shown without the name of its type."""


class TrackedSeed(NamedTuple):
    seed: int
    folder: str
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        """From the run folder's name on: run/seed_1, or run/seed_1/fold_2."""
        return "/".join(Path(self.folder).parts[-3 if self.settings.get("folds") else -2 :])

    @property
    def parameters(self) -> dict[str, str]:
        given = {**self.settings, "seed": self.seed}
        return {
            name: " ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
            for name, value in given.items()
            if value not in (None, [], ())
        }

    def recall(self, tracker: str) -> dict[str, Any]:
        return self._memory().get(tracker, {})

    def remember(self, tracker: str, **facts: Any) -> None:
        os.makedirs(self.folder, exist_ok=True)
        with ExitStack() as held:
            with suppress(OSError):  # two trackers share the file, but NFS cannot lock a folder
                held.enter_context(Lock(Path(self.folder)))
            write_json(Path(self.folder, TRACKERS), {**self._memory(), tracker: facts})

    def _memory(self) -> dict[str, Any]:
        return {"format": FORMAT, **read_stored(Path(self.folder, TRACKERS))}


def cause_of(error: BaseException) -> str:
    """One short line, without the password that a store's address may hold."""
    text = str(error) if isinstance(error, TrackerFailed) else f"{type(error).__name__}: {error}"
    text = re.sub(r"(?<=://)\S*@|(?<=password=)[^\s&]+", "***", text)
    return " ".join(text.split())[:500]
