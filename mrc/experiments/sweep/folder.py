"""The sweep's folder, and each trial's run folder in it."""

from __future__ import annotations

import json
from pathlib import Path
from statistics import mean
from typing import Sequence

from mrc.experiments.sweep.plan import Plan
from mrc.runs.files import FORMAT, METRICS, RESULT, read_stored, recorded_failure
from mrc.runs.folders import RunFiles, RunFolder, SeedFolder, folder_numbers, is_our_page
from mrc.runs.results import with_scores
from mrc.runs.resume import default_path
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, read_versioned, write_json
from mrc_base.lock import Lock
from mrc_base.own_files import OwnFiles, Record

STUDY, BEST_SETTINGS, PAGE = "study.db", "best_settings.json", "sweep.html"
_MARKER = "sweep.json"
# The first release named a sweep by these, default or not. So that its sweeps are still found, a
# later setting counts only where it is not the default. Never add to them.
_ALWAYS_IN_NAME = """
    beta1 beta2 bias_correction clip_norm crf decay_power do_lower_case doc_stride dropout
    end_lr epsilon eval_epochs label_column loss_count loss_scale loss_scale_mode lr
    max_ans_length max_dev_examples max_predictions_per_seq max_query_length max_seq_length
    max_steps max_train_examples momentum n_batch n_batch_ramp n_batch_start n_best num_layers
    optimizer patience precision reduce_in_float16 sample seed task text_columns to_simplified
    train_epochs warmup_rate weight_decay xla
"""


def default_folder(task: str, identity: JsonObject, *more: object) -> Path:
    defaults = Settings().as_json()
    naming = {
        name: value
        for name, value in identity["settings"].items()
        if name in _ALWAYS_IN_NAME.split() or value != defaults[name]
    }
    return default_path(task, "sweep", [{**identity, "settings": naming}, more])


def bind_to_study(folder: Path, study_id: str, description: str) -> None:
    """Tie the folder to one study, since trials are found by their numbers alone."""
    if not (folder / _MARKER).exists():
        write_json(folder / _MARKER, {"format": FORMAT, "study_id": study_id, "study": description})
    marker = read_versioned(folder / _MARKER, FORMAT)
    if marker.get("study_id") != study_id:
        raise UserError(
            f"{folder}: holds the trials of another study, or of one that was deleted: "
            f"{marker.get('study')}. Choose another --output_dir."
        )


class SweepFiles(OwnFiles):
    """A sweep's page and its best settings."""

    advice = RunFiles.advice

    def __init__(self, folder: Path, plan: Plan) -> None:
        super().__init__(folder)
        self._plan = plan

    def check_folder(self) -> None:
        """Stop if the sweep would write over anything of the user's."""
        trials = folder_numbers(
            self.folder, "trial"
        )  # first, since a sweep makes them after sweep.json
        if trials and not (self.folder / _MARKER).exists():
            raise UserError(
                f"{self.folder}: has trial_{trials[0]} but no {_MARKER}, so it is not a sweep's "
                "folder. Choose another --output_dir."
            )
        self.check([BEST_SETTINGS, PAGE])

    def recognises(self, name: str, record: Record) -> bool:
        if name in record:
            return False
        return is_our_page(self.folder / name) if name == PAGE else self._are_a_trials_settings()

    def _are_a_trials_settings(self) -> bool:
        """Whether best_settings.json is unedited. Earlier releases kept no hash of it."""
        try:
            best = read_stored(self.folder / BEST_SETTINGS, {"sweep": {"trial": int}})
            trial = read_stored(TrialFolder(self.folder, best.pop("sweep")["trial"]).config)
        except UserError:
            return False
        for name in ("device", "gpu_ids", "threads", "test_file"):
            trial.pop(name, None)
        whole = self._plan.settings_at({})  # a trial has one seed and no test file
        for name in ({"seed", "test_file"} & whole.keys()) - self._plan.space.keys():
            trial[name] = whole[name]
        return best == json.loads(json.dumps(trial))


class TrialFolder(RunFolder):
    """A run folder with one seed."""

    def __init__(self, sweep: Path, number: int) -> None:
        super().__init__(sweep / f"trial_{number}")
        self.config, self.output = self.path / "trial.json", self.path / "output.txt"
        self.failure = self.path / "failure.json"

    def claim(self) -> Lock | None:
        """Lock the trial for this process. None if another process holds it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return Lock(self.path / ".claim", wait=False)
        except BlockingIOError:
            return None

    def evaluations(self, metrics: Sequence[str], folds: int | None) -> list[JsonObject]:
        """List the `step` and scores of each evaluation, except the starting model's."""
        for seed in self.seeds().values():
            if folds:
                return _after_each_fold(seed, metrics, folds)
            lines = with_scores(seed.read_metrics()[0], metrics)
            return [line for line in lines if line["step"] or not seed.planned_steps()]
        return []

    def start(self) -> list[JsonObject]:
        """List the starting model's evaluation, if the run may keep that model."""
        seeds = [seed for seed in self.seeds().values() if seed.start_competes()]
        return [line for seed in seeds for line in seed.read_metrics()[0] if not line["step"]]

    def steps(self) -> int:
        """Count the steps that it has logged or saved. A stopped run saves where it is."""
        trainings = (each for seed in self.seeds().values() for each in seed.trainings())
        return sum(
            max([0, *each.checkpoints.steps(), *(line["step"] for line in each.read_metrics()[0])])
            for each in trainings
        )

    def metrics_size(self) -> int:
        try:
            files = [*self.path.glob(f"*/{METRICS}"), *self.path.glob(f"*/fold_*/{RESULT}")]
            return sum(path.stat().st_size for path in files)
        except FileNotFoundError:  # a resumed run is rewinding it
            return 0

    def planned_steps(self) -> int:
        return sum(seed.planned_steps() for seed in self.seeds().values())

    def cause_of_failure(self, exit_code: int) -> str:
        if exit_code > 128:
            return f"ended by signal {exit_code - 128}"
        return recorded_failure(self.failure) or f"ended with exit code {exit_code}"


def _after_each_fold(seed: SeedFolder, metrics: Sequence[str], folds: int) -> list[JsonObject]:
    """List the mean of the folds so far and, after the last, the out-of-fold scores."""
    whole = seed.result()  # read first: once it is there, so is every fold's
    done = with_scores((seed.fold(fold).result() for fold in range(1, folds)), metrics)
    lines = [
        {
            "step": sum(each["step"] for each in done[:count]),
            **{name: mean(each[name] for each in done[:count]) for name in metrics},
        }
        for count in range(1, len(done) + 1)
    ]
    return [*lines, {**whole, "step": whole["steps_trained"]}] if whole else lines
