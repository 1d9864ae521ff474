"""The callbacks that show how training is going: metrics.jsonl, the log and the progress bar."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping

import numpy as np
from tqdm import tqdm

from mrc.runs.folders import SeedFolder
from mrc.runs.progress import Progress
from mrc.training.callbacks.base import Callback, TrainerState
from mrc_base.log import log
from mrc_base.progress_bar import progress_bar


@dataclass
class MetricsCallback(Callback):
    """Records the mean loss every --log_interval. Rank 0 writes and logs every record."""

    label: str
    folder: SeedFolder
    progress: Progress

    def on_step_end(self, state: TrainerState) -> None:
        assert state.loss is not None
        self.progress.unlogged_losses.append(state.loss)
        self.progress.last_update = dict(state.update)
        if state.step % state.settings.log_interval == 0 or state.is_last_step:
            self._record_losses(state)

    def on_train_end(self, state: TrainerState) -> None:
        self._record_losses(state)

    def on_log(self, state: TrainerState, record: Mapping[str, float]) -> None:
        if state.is_chief:
            self.folder.append_metrics(record)
            names = (name for name in record if name not in ("step", "epoch"))
            shown = "  ".join(f"{name} {record[name]:.5g}" for name in names)
            log.info(f"{self.label}  step {state.step}/{state.max_steps}  {shown}")

    def _record_losses(self, state: TrainerState) -> None:
        losses, self.progress.unlogged_losses = self.progress.unlogged_losses, []
        if losses:
            state.add_record({"loss": float(np.mean(losses)), **self.progress.last_update})


@dataclass
class ProgressBarCallback(Callback):
    """Shows the step, the loss and the learning rate on rank 0."""

    label: str
    _bar: tqdm | None = None

    def on_train_begin(self, state: TrainerState) -> None:
        if state.max_steps and state.is_chief:
            self._bar = progress_bar(self.label, state.max_steps, "step", state.step)

    def on_step_end(self, state: TrainerState) -> None:
        if self._bar is not None:
            figures = f"loss {state.loss:.3f}, lr {state.update['lr']:.2e}"
            self._bar.set_postfix_str(figures, refresh=False)
            self._bar.update()

    def on_train_end(self, state: TrainerState) -> None:
        if self._bar is not None:
            self._bar.close()

    def on_failure(self, state: TrainerState, error: BaseException) -> None:
        self.on_train_end(state)
