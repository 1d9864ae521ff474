"""Which models the user means: those named, with each run folder standing for its seeds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping, Sequence

from mrc.inference.trained import TrainedModel, open_trained
from mrc.runs.run_folder import RunFolder
from mrc.runs.seed_folder import SeedFolder
from mrc.settings import Settings
from mrc.tasks.task import Task
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log

_IDLE_OVERRIDES = {
    "temperature": "",
    "no_answer_threshold": ". Give --unanswerable for a model that learnt to decline.",
}


def open_models(
    names: Sequence[PathLike], overrides: Mapping[str, Any], detect_abstention: bool = True
) -> list[TrainedModel]:
    folders = [model for name in names for model in _models_in(name)]
    models = [open_trained(folder, overrides, detect_abstention) for folder in folders]
    first = models[0]
    for other in models[1:]:
        if other.task.choices != first.task.choices:
            raise UserError(_why_not_together(first, other))
    _warn_of_idle_overrides(first.task, overrides)
    return models


def needs_a_device(models: Sequence[TrainedModel], settings: Settings) -> bool:
    """ONNX exports need none, and so no TensorFlow. To ask for a GPU for them is an error."""
    if not all(model.onnx_file for model in models):
        return True
    if settings.gpu_ids or settings.device == "gpu":
        flag = "--gpu_ids" if settings.gpu_ids else "--device gpu"
        raise UserError(f"{flag}: an ONNX export runs on the CPU")
    return False


def _warn_of_idle_overrides(task: Task, overrides: Mapping[str, Any]) -> None:
    for name, mend in _IDLE_OVERRIDES.items():
        if overrides.get(name) is not None and name not in task.tunable:
            log.warning(f"--{name} does nothing for --task {task.name}{mend}")


def _why_not_together(first: TrainedModel, other: TrainedModel) -> str:
    names = f"{first.files.name} and {other.files.name}"
    if first.task.name == other.task.name and first.task.tunable != other.task.tunable:
        return (
            f"{names} cannot vote together, since only one of them may abstain. "
            "Give --unanswerable false to have both always answer."
        )
    if first.task.name == other.task.name:
        return f"{names} have different labels or kinds of answer, so they cannot vote together"
    mend = " Give --task to read them alike." if first.task.head == other.task.head else ""
    return (
        f"{names} are for --task {first.task.name} and --task {other.task.name}, which allow "
        f"different answers, so they cannot vote together.{mend}"
    )


def _models_in(name: PathLike) -> Sequence[PathLike]:
    path = Path(os.path.expanduser(name))
    as_seed, as_run = SeedFolder(path), RunFolder(path)
    if as_seed.best.is_dir() and as_seed.result():
        return [as_seed.best]
    return _best_models(as_run) if as_run.holds_a_run() else [name]


def _best_models(run: RunFolder) -> list[Path]:
    finished = run.results()
    if not finished:
        so_far = [seed.best for seed in run.seeds().values() if seed.best.exists()]
        instead = f", or name its best model so far: {so_far[0]}" if so_far else "."
        raise UserError(f"{run.path}: no seed has finished. Let the training end{instead}")
    unfinished = ", ".join(map(str, sorted(run.asked_or_begun() - finished.keys())))
    if unfinished:
        log.warning(f"{run.path}: unfinished seed(s) are left out: {unfinished}")
    bests = [model for seed in finished for model in run.seed(seed).models()]
    for best in bests:
        if not best.is_dir():
            raise UserError(
                f"{best}: is missing, as it is after --save_best false. Name the models to use."
            )
    return bests
