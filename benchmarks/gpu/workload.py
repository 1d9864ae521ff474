"""The work that both sides of the GPU benchmark do: the windows of DRCD's first steps."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Mapping

import numpy as np

from benchmarks.gpu.standalone import WINDOWS
from mrc import resolve
from mrc_base.files import write_json

if TYPE_CHECKING:
    from mrc.training.job import Job

SEED = 1
_PEERS_NAMES = {
    "input_ids": "input_ids",
    "input_mask": "attention_mask",
    "segment_ids": "token_type_ids",
    "start_positions": "start_positions",
    "end_positions": "end_positions",
}


@dataclass(frozen=True)
class Workload:
    """A turn trains on the first `steps` batches, or predicts on their windows."""

    model: str  # a BERT
    file: str
    batch: int
    steps: int
    precision: str
    flags: Mapping[str, object] = field(default_factory=dict)  # other changes to DRCD's recipe

    def job(self, **more: object) -> Job:
        from mrc.cluster import Cluster  # these load TensorFlow
        from mrc.training.job import prepare

        # So many steps that the learning rate has not fallen to 0 by the last turn.
        given = {"model": self.model, "train_file": [self.file], "max_steps": 100 * self.steps}
        settings = resolve.with_defaults(
            "drcd",
            {**given, "n_batch": self.batch, "precision": self.precision, **self.flags, **more},
        )
        job = prepare(settings, Cluster(settings))
        return replace(job, settings=job.settings_for(job.hardware(), {}))  # as a new run does

    def batches(self, job: Job) -> list[np.ndarray]:
        plan = job.batch_plan(SEED)
        return [plan.batch(index) for index in range(self.steps)]

    def write(self, job: Job, folder: Path, programs: Mapping[str, object]) -> None:
        """Write the peer's config and windows, and a manifest that also describes `programs`."""
        settings, train, layers = job.settings, job.splits["train"], job.config.num_hidden_layers
        windows = np.concatenate(self.batches(job))
        fields = train.batch(windows, settings.max_seq_length)
        renamed = {new: fields[old] for old, new in _PEERS_NAMES.items()}
        np.savez_compressed(folder / WINDOWS, allow_pickle=False, **renamed)
        config = {"model_type": "bert", **json.loads(job.model.config.read_text("utf-8"))}
        write_json(folder / "config.json", {**config, "num_hidden_layers": layers})
        about = (
            f"{layers} layers of width {job.config.hidden_size} in {self.precision}; "
            f"{len(windows):,} windows of {train.lengths[windows].mean():.0f} tokens on average, "
            f"in steps of {settings.n_batch}"
        )
        sizes = {"windows": len(windows), "batch": settings.n_batch, "precision": self.precision}
        write_json(folder / "manifest.json", {"about": about, **sizes, **programs})
