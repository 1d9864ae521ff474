"""The sweep's folder, and each trial's run folder in it."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Mapping

from mrc.runs.names import FORMAT, METRICS, SETTINGS, seed_path, seeds_in
from mrc.runs.seed_folder import SeedFolder
from mrc.runs.stored_run import read_run
from mrc_base.errors import UserError
from mrc_base.files import read_versioned, write_json
from mrc_base.lock import Lock

STUDY, BEST_SETTINGS, PAGE = "study.db", "best_settings.json", "sweep.html"
_MARK = "sweep.json"


def default_folder(task: str, identity: Mapping[str, Any], *more: object) -> Path:
    digest = hashlib.sha256(json.dumps([identity, more], sort_keys=True).encode()).hexdigest()
    return Path("runs", task, f"sweep_{digest[:8]}")


def bind_to_study(folder: Path, study_id: str, description: str) -> None:
    """Trials are found by their numbers, so a folder can serve only one study."""
    if not (folder / _MARK).exists():
        write_json(folder / _MARK, {"format": FORMAT, "study_id": study_id, "study": description})
    mark = read_versioned(folder / _MARK, FORMAT)
    if mark.get("study_id") != study_id:
        raise UserError(
            f"{folder}: holds the trials of another study, or of one that was deleted: "
            f"{mark.get('study')}. Choose another --output_dir."
        )


class TrialFolder:
    def __init__(self, sweep: Path, number: int) -> None:
        self.path = sweep / f"trial_{number}"
        self.config, self.output = self.path / "trial.json", self.path / "output.txt"

    def claim(self) -> Lock | None:
        """None if another process holds the trial."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return Lock(self.path / ".claim", wait=False)
        except BlockingIOError:
            return None

    def metrics_size(self) -> int:
        try:
            return sum(path.stat().st_size for path in self.path.glob(f"*/{METRICS}"))
        except FileNotFoundError:  # a resumed run is rewinding it
            return 0

    def records(self) -> list[dict[str, Any]]:
        """The whole lines of metrics.jsonl."""
        if not (self.path / SETTINGS).exists():
            return []
        return [record for records in read_run(self.path).records.values() for record in records]

    def planned_steps(self) -> int:
        """As `train` logs them beside each line of metrics; 0 before the first."""
        match = re.search(r"\bstep \d+/(\d+)", self._said())
        return int(match[1]) if match else 0

    def saved_step(self) -> int:
        """A run that is told to stop saves the step that it has reached."""
        return max((step for seed in self._seeds() for step in seed.checkpoints.steps()), default=0)

    def drop_checkpoints(self) -> None:
        for seed in self._seeds():
            seed.tidy()

    def cause_of_failure(self, exit_code: int) -> str:
        lines = re.sub(r"(?m)^\[\d+\]<std\w+>:", "", self._said()).splitlines()  # horovodrun's
        ours = [line[len("error: ") :] for line in lines if line.startswith("error: ")]
        raised = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
        if exit_code > 128:
            return f"ended by signal {exit_code - 128}"
        return [*ours, *raised, f"ended with exit code {exit_code}"][0]

    def _said(self) -> str:
        return self.output.read_text("utf-8", "replace") if self.output.exists() else ""

    def _seeds(self) -> list[SeedFolder]:
        return [SeedFolder(seed_path(self.path, seed)) for seed in seeds_in(self.path)]
