"""What a model's card says of its training: the data, the settings and the scores."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from mrc.inference.model_card import Stage, code, model_card
from mrc.settings import Settings
from mrc.tasks.base import Scores
from mrc.tasks.splits import files_of
from mrc.training.job import Job
from mrc_base.files import name_files
from preprocess.published import PUBLISHED, is_published

_HUB_DATASETS = {
    PUBLISHED["squad"]["train"].name: "rajpurkar/squad",
    PUBLISHED["squad2"]["train"].name: "rajpurkar/squad_v2",
    PUBLISHED["cmrc2018"]["train"].name: "hfl/cmrc2018",
}
_LANGUAGE_CODES = {
    "english": "en",
    "simplified": "zh",
    "traditional": "zh",
    "japanese": "ja",
    "korean": "ko",
}
_ALWAYS_LISTED = ("task", "max_seq_length", "n_batch", "optimizer", "lr", "precision")
_NEVER_LISTED = ("sample", "text_columns", "label_column")  # a column's name may be the data's text


def training_card(job: Job, seed: int, step: int, steps: int, scores: Scores) -> str:
    """Make the card of the model at `step` of `steps`, which has these dev scores."""
    settings = job.settings
    start = "" if job.model.weights else " from random weights"
    fold = f", fold {job.fold} of {settings.folds}" if job.fold else ""
    lines = [f"Trained{start} with seed {seed}{fold}. This is step {step:,} of {steps:,}."]
    if scores and steps and not job.fold:
        lines.append("The dev data chose that step, so scores on new data may be lower.")
    if settings.teacher:
        count = len(job.teachers)
        lines.append(f"It was distilled from {count} teacher{'s' * (count > 1)}.")
    if settings.to_simplified:
        lines.append(
            "It reads Chinese as simplified. run-mrc converts it, and other programs must."
        )
    data = [
        f"- {split.capitalize()} data: {code(_name_of(job, split))}{_size_of(job, split)}"
        for split in ("train", "dev")
        if split in job.splits
    ]
    if settings.unlabelled_file:
        data.append(f"- Unlabelled data: {code(_without_folders(settings.unlabelled_file))}")
    stage = Stage(
        "Training",
        f"{' '.join(lines)}\n\n" + "\n".join(data),
        scores={name: scores[name] for name in job.task.metrics if name in scores},
        scored_on=_name_of(job, "dev"),
        settings=_listed_settings(settings),
        relation="finetune",
        datasets=_hub_datasets(settings.train_file) if step else (),
        language=_LANGUAGE_CODES.get(settings.language, "") if settings.language else None,
    )
    return model_card(job.task, job.config, job.model, stage)


def _name_of(job: Job, split: str) -> str:
    settings = job.settings
    name = "the made-up sample" if settings.sample else _without_folders(files_of(settings, split))
    return f"a held-out part of {name}" if split == "dev" and not settings.dev_file else name


def _without_folders(paths: Sequence[str]) -> str:
    """Name files by their last part. A folder's own name may be its user's."""
    return name_files(["a folder" if Path(path).is_dir() else Path(path).name for path in paths])


def _size_of(job: Job, split: str) -> str:
    report = {} if job.fold else job.data_report.get(split, {})  # it counts all the folds
    count = report.get(f"{job.task.noun}s", report.get("examples"))
    return f", {count:,} {job.task.noun}s" if isinstance(count, int) else ""


def _listed_settings(settings: Settings) -> dict[str, object]:
    """List the main settings and the changed ones, except those that a resume may change."""
    values, defaults = settings.binding(), Settings().binding()
    changed = sorted(name for name in values if values[name] != defaults[name])
    length = "train_epochs"
    if settings.max_steps is not None:
        length, changed = "max_steps", [name for name in changed if name != "train_epochs"]
    names = [*_ALWAYS_LISTED, length, *changed]
    return {name: values[name] for name in names if name not in _NEVER_LISTED}


def _hub_datasets(paths: Sequence[str]) -> list[str]:
    known = [path for path in map(Path, paths) if path.name in _HUB_DATASETS]
    return [_HUB_DATASETS[path.name] for path in known if is_published(path)]
