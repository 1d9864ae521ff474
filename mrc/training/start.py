"""The settings that training starts with: the user's, over those of a model that we trained."""

from __future__ import annotations

import json
from typing import Any, Mapping

from mrc.runs.run_folder import model_meant_by
from mrc.settings import GOOGLE_FILES, SAVED, Settings, layered
from mrc.settings.parsing import parse_settings
from mrc.settings.releases import release_in
from mrc.registry import TASKS, task_for
from mrc.tasks.data import files_of
from mrc.tasks.task_setting import TASK, task_meant_by
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.model_files import ModelFiles, find_model
from preprocess.published import no_files

# These suit a machine or were fitted on dev. The tokenizer reads the model's casing for itself.
# A new run has today's defaults.
_NOT_HANDED_ON = (
    *("precision", "micro_batch", "no_answer_threshold", "temperature", "do_lower_case"),
    "defaults",
)
_HANDED_ON = {"task": TASK, **{name: SAVED[name] for name in SAVED if name not in _NOT_HANDED_ON}}
_LEFT_TO_NEW_DATA = {
    *("language", "scorer", "unanswerable", "yes_no"),
    *("max_ans_length", "max_query_length", "doc_stride", "window_overlap"),
}


def with_starting_model(task: str | None, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A run stands for its best model. With no `task`, one of our models gives its own settings."""
    if not given.get("model") or any(map(given.get, GOOGLE_FILES)):  # both at once are refused
        return task or task_meant_by(given), dict(given)
    given, release = {**given, "model": model_meant_by(given["model"])}, release_in(given)
    continues = release.continues_task and not task
    saved = _handed_on(find_model(given["model"], weights=False)) if continues else {}
    if "task" not in saved:
        return task or task_meant_by(given), given
    task = str(saved.pop("task"))
    if release.fits_data and given.get("train_file") and TASKS[task].family == "reading":
        task, saved = "qa", {name: saved[name] for name in saved if name not in _LEFT_TO_NEW_DATA}
    log.info(f"Training on as --task {task}, with the settings of {given['model']}")
    if given.get("negatives"):
        saved.pop("unanswerable", None)
    if saved.get("max_query_length") == Settings.max_query_length:
        del saved["max_query_length"]  # so that it still shrinks with a short window
    return task, layered(saved, given)


def require_data(settings: Settings) -> None:
    """Refuse settings that ask for data which the run does not have."""
    only_scores = settings.max_steps == 0 and (settings.dev_file or settings.test_file)
    if not (settings.train_file or only_scores):
        raise no_files(settings.task, "train", settings.data_dir)
    for name, cause in [
        ("test_file", "it makes no single model to test"),
        ("patience", "a fold is scored at its last step, which its own examples must not choose"),
        ("max_dev_examples", "it scores every example"),
    ]:
        if settings.folds and getattr(settings, name):
            raise UserError(f"--folds does not go with --{name}: {cause}")
    if settings.folds and settings.task == "pretrain":
        raise UserError("--task pretrain has no --folds. Give --dev_share or --dev_file.")
    if settings.patience and not (files_of(settings, "dev") and settings.eval_epochs):
        raise UserError("--patience needs a --dev_file or --dev_share, and --eval_epochs above 0")


def tell_of_changes(model: ModelFiles, settings: Settings) -> None:
    """List the settings with which one of our models was trained, and this run is not."""
    saved = _handed_on(model)
    if "task" not in saved:
        return
    if TASKS[saved["task"]].family != TASKS[settings.task].family:
        log.info(f"{model.name} was trained for --task {saved['task']}")
        return
    before, now = _in_effect(Settings(**saved)), _in_effect(settings)
    changes = [
        f"--{name} was {json.dumps(before[name])} and is now {json.dumps(now[name])}"
        for name in _HANDED_ON
        if before[name] != now[name]
    ]
    if changes:
        log.warning(f"{model.name} was trained with other settings: {'; '.join(changes)}")


def _handed_on(model: ModelFiles) -> dict[str, Any]:
    saved = {name: value for name, value in model.saved_settings().items() if name in _HANDED_ON}
    return parse_settings(saved, _HANDED_ON, model.own_settings)


def _in_effect(settings: Settings) -> dict[str, Any]:
    task = task_for(settings)
    left_to_task = {name: getattr(task, name) for name in TASKS[settings.task].variant}
    return {**settings.as_json(), **left_to_task}
