"""The messages from training to its trackers, and the state that they keep in trackers.json."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from mrc.runs.files import FORMAT, TRACKERS, read_stored
from mrc_base.files import JsonObject, write_json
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
    settings: JsonObject

    @property
    def name(self) -> str:
        """The path from the run folder on: run/seed_1, or run/seed_1/fold_2."""
        return "/".join(Path(self.folder).parts[-3 if self.settings.get("folds") else -2 :])

    @property
    def parameters(self) -> dict[str, str]:
        given = {**self.settings, "seed": self.seed}
        return {
            name: " ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
            for name, value in given.items()
            if value not in (None, [], ())
        }

    def load_state(self, tracker: str) -> JsonObject:
        return self._stored().get(tracker, {})

    def save_state(self, tracker: str, **state: object) -> None:
        os.makedirs(self.folder, exist_ok=True)
        with ExitStack() as held:
            with suppress(OSError):  # two trackers share the file, but NFS cannot lock a folder
                held.enter_context(Lock(Path(self.folder)))
            write_json(Path(self.folder, TRACKERS), {**self._stored(), tracker: state})

    def _stored(self) -> JsonObject:
        return {"format": FORMAT, **read_stored(Path(self.folder, TRACKERS))}


def cause_of(error: BaseException) -> str:
    """Describe an error in one short line, without the password that a store's address may hold."""
    text = str(error) if isinstance(error, TrackerFailed) else f"{type(error).__name__}: {error}"
    text = re.sub(r"(?<=://)\S*@|(?<=password=)[^\s&]+", "***", text)
    return " ".join(text.split())[:500]
