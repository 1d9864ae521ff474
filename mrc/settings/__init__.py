"""The settings of a run. groups.py declares each one, and `mrc.resolve` decides its value."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields

from mrc.settings.declaration import Setting, SettingValues, declared_in
from mrc.settings.groups import (
    FITTED,
    AnswerSettings,
    DataSettings,
    DistillationSettings,
    ModelSettings,
    OptimizerSettings,
    PrecisionSettings,
    RunSettings,
)
from mrc.settings.releases import RELEASES, Release, with_own_defaults
from mrc_base.errors import UserError

LARGEST_DEFAULT_MICRO_BATCH = 8  # but for a compiled step on a GPU
GOOGLE_FILES = ("bert_config_file", "vocab_file", "init_restore_dir")
_REPLACES = {  # each setting's alternatives
    "model": GOOGLE_FILES,
    **dict.fromkeys(GOOGLE_FILES, ("model",)),
    "train_epochs": ("max_steps",),
    **dict.fromkeys(["doc_stride", "window_overlap"], ("doc_stride", "window_overlap")),
    **dict.fromkeys(["num_layers", "layers"], ("num_layers", "layers")),
    **dict.fromkeys(["dev_file", "dev_share", "folds"], ("dev_file", "dev_share", "folds")),
}


@dataclass(frozen=True)
class Settings(
    RunSettings,
    PrecisionSettings,
    OptimizerSettings,
    DistillationSettings,
    ModelSettings,
    AnswerSettings,
    DataSettings,
):
    task: str = "drcd"
    sample: bool = False

    def __post_init__(self) -> None:
        if self.n_batch_start is not None and self.n_batch_start > self.n_batch:
            raise UserError(
                f"--n_batch_start {self.n_batch_start} is above --n_batch {self.n_batch}"
            )
        if len(set(self.seed)) < len(self.seed):
            raise UserError("--seed names a seed twice, and a seed always gives the same result")
        if 0 < self.loss_scale < 1:
            raise UserError("--loss_scale must be at least 1, or 0 for dynamic scaling")
        if self.reduce_in_float16 and self.precision != "float16":
            raise UserError("--reduce_in_float16 needs the loss scale of --precision float16")
        if self.negatives and self.unanswerable is False:
            raise UserError("--negatives trains abstaining, which --unanswerable false forbids")
        if self.window_overlap is not None and self.doc_stride != Settings.doc_stride:
            raise UserError("give either --doc_stride or --window_overlap")
        if self.layers and self.num_layers:
            raise UserError("give either --layers or --num_layers")
        if self.dev_share and self.folds:
            raise UserError("give either --dev_share or --folds")
        if self.unlabelled_file and not self.teacher:
            raise UserError("--unlabelled_file needs a --teacher to label it")
        if self.model and (self.bert_config_file or self.vocab_file or self.init_restore_dir):
            raise UserError(
                "give either --model, or --bert_config_file, --vocab_file and --init_restore_dir"
            )

    @classmethod
    def from_json(cls, stored: SettingValues) -> Settings:
        """Load what a run stored. A setting that it lacks has the default of its own release."""
        stored = with_own_defaults(stored)
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    @property
    def release(self) -> Release:
        return RELEASES[self.defaults]

    @property
    def dynamic_loss_scale(self) -> bool:
        return self.loss_scale_mode == "dynamic" or self.loss_scale == 0

    def binding(self) -> SettingValues:
        """Return the settings that define a run: a resumed run must have the same."""
        free = {name for name, each in DECLARED.items() if each.free}
        bound = {name: value for name, value in self.as_json().items() if name not in free}
        return {**bound, "xla": bool(self.xla)}  # auto names a folder as the old default did

    def saved_with_model(self) -> SettingValues:
        """Return the settings that a model needs to predict as it did in training."""
        saved = {name: value for name, value in asdict(self).items() if name in ("task", *SAVED)}
        if self.xla and self.micro_batch:  # it may suit a large GPU, and the model may go anywhere
            saved["micro_batch"] = min(self.micro_batch, LARGEST_DEFAULT_MICRO_BATCH)
        return saved

    def as_json(self) -> SettingValues:
        return dict(json.loads(json.dumps(asdict(self))))

    def most_examples(self, split: str) -> int | None:
        return getattr(self, f"max_{split}_examples", None)


def layered(lower: SettingValues, upper: SettingValues) -> SettingValues:
    """Merge `upper` over `lower`. A setting also drops its alternatives, as in `_REPLACES`.

    An overlap that was meant for a longer window would leave tiny steps, so it shrinks too.
    """
    replaced = {other for name in upper for other in _REPLACES.get(name, ())}
    kept = {name: lower[name] for name in lower if name not in replaced}
    before: int = lower.get("max_seq_length", Settings.max_seq_length)
    length: int = upper.get("max_seq_length", before)
    if kept.get("window_overlap") and length < before:
        kept["window_overlap"] = min(kept["window_overlap"], length // 4)
    return {**kept, **upper}


DECLARED: dict[str, Setting] = declared_in(Settings)
# All that a model folder may store, but for the task.
SAVED = {**{name: each for name, each in DECLARED.items() if each.saved}, **FITTED}
OF_ONE_RUN = [name for name, each in DECLARED.items() if each.of_one_run]
OF_MACHINE = [name for name, each in DECLARED.items() if each.of_machine]
