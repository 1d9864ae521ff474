"""The sweep's folder, and each trial's run folder in it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from mrc.runs.adoption import default_path
from mrc.runs.failure import noted_failure
from mrc.runs.names import FORMAT, METRICS
from mrc.runs.run_folder import RunFolder
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.files import read_versioned, write_json
from mrc_base.lock import Lock

STUDY, BEST_SETTINGS, PAGE = "study.db", "best_settings.json", "sweep.html"
_MARK = "sweep.json"
# The first release named a sweep by these, default or not. So that its sweeps are still found, a
# later setting counts only where it is not the default. Never add to them.
_ALWAYS_NAMING = """
    beta1 beta2 bias_correction clip_norm crf decay_power do_lower_case doc_stride dropout
    end_lr epsilon eval_epochs label_column loss_count loss_scale loss_scale_mode lr
    max_ans_length max_dev_examples max_predictions_per_seq max_query_length max_seq_length
    max_steps max_train_examples momentum n_batch n_batch_ramp n_batch_start n_best num_layers
    optimizer patience precision reduce_in_float16 sample seed task text_columns to_simplified
    train_epochs warmup_rate weight_decay xla
"""


def default_folder(task: str, identity: Mapping[str, Any], *more: object) -> Path:
    defaults = Settings().as_json()
    naming = {
        name: value
        for name, value in identity["settings"].items()
        if name in _ALWAYS_NAMING.split() or value != defaults[name]
    }
    return default_path(task, "sweep", [{**identity, "settings": naming}, more])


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


class TrialFolder(RunFolder):
    """A run folder with one seed."""

    def __init__(self, sweep: Path, number: int) -> None:
        super().__init__(sweep / f"trial_{number}")
        self.config, self.output = self.path / "trial.json", self.path / "output.txt"
        self.failure = self.path / "failure.json"

    def claim(self) -> Lock | None:
        """None if another process holds the trial."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return Lock(self.path / ".claim", wait=False)
        except BlockingIOError:
            return None

    def records(self) -> list[dict[str, Any]]:
        return [record for seed in self.seeds().values() for record in seed.read_metrics()[0]]

    def metrics_size(self) -> int:
        try:
            return sum(path.stat().st_size for path in self.path.glob(f"*/{METRICS}"))
        except FileNotFoundError:  # a resumed run is rewinding it
            return 0

    def planned_steps(self) -> int:
        return sum(seed.planned_steps() for seed in self.seeds().values())

    def saved_step(self) -> int:
        """A run that is told to stop saves the step that it has reached."""
        steps = (step for seed in self.seeds().values() for step in seed.checkpoints.steps())
        return max(steps, default=0)

    def cause_of_failure(self, exit_code: int) -> str:
        if exit_code > 128:
            return f"ended by signal {exit_code - 128}"
        return noted_failure(self.failure) or f"ended with exit code {exit_code}"
