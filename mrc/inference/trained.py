"""A trained model's files, and the settings that it answers with. No TensorFlow is needed."""

from __future__ import annotations

import os
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Iterator, Mapping, Sequence

from models.config import BertConfig, Head
from mrc import inputs
from mrc.settings import DECLARED, FITTED, SAVED, Settings, layered
from mrc.settings.parsing import parse_settings
from mrc.settings.releases import LAST_UNRECORDED
from mrc.registry import TASKS, task_for
from mrc.tasks.guessing import can_abstain, likely_task
from mrc.tasks.task import Task
from mrc.registry import TASK
from mrc_base.errors import UserError
from mrc_base.files import PathLike, sha256_of
from mrc_base.model_files import ONNX, ModelFiles, find_model, find_weights
from mrc_base.weight_files import weights_at
from tokenizations.tokenizer import Tokenizer

_IN_FOLDER = {"task": TASK, **SAVED}
_OVERRIDABLE = {**_IN_FOLDER, "threads": DECLARED["threads"]}


@dataclass(frozen=True)
class TrainedModel:
    files: ModelFiles  # an ONNX export has no `weights`
    config: BertConfig
    task: Task  # with the model's labels
    settings: Settings
    tokenizer: Tokenizer
    tuned: dict[str, float]  # the no-answer threshold and the temperature, if it has them
    description: list[str]  # the hashes of the files that these came from
    precision_was_given: bool = False  # by the user, and not by the model's folder

    @property
    def onnx_file(self) -> Path | None:
        return None if self.files.weights else self.files.config.with_name(ONNX)

    def weights_fingerprint(self) -> str:
        return sha256_of(self.onnx_file) if self.onnx_file else self.files.weights_fingerprint()

    def require_unchanged(self) -> None:
        """A run under way replaces its best/, and new weights do not suit the old threshold."""
        if _description_of(self.files) != self.description:
            raise UserError(f"{self.files.name}: changed while being read. Run again.")

    def saved_settings(self) -> dict[str, Any]:
        """What a copy of this model must store, to answer alike."""
        return {**self.settings.saved_with_model(), **self.tuned}


def open_trained(
    name_or_folder: PathLike,
    overrides: Mapping[str, Any] = MappingProxyType({}),
    detect_abstention: bool = True,
) -> TrainedModel:
    """Settings come from `overrides`, else from the model's folder, else from its task.

    Without `detect_abstention`, a reader that names no task always answers.
    """
    name = os.fspath(name_or_folder)
    files = find_model(name, weights=False)
    description = _description_of(files)
    config, head = BertConfig.from_json_file(files.config), Head.from_json_file(files.config)
    saved = {key: value for key, value in files.saved_settings().items() if key in _IN_FOLDER}
    saved = parse_settings(saved, _IN_FOLDER, files.own_settings)
    saved.pop("do_lower_case", None)  # the tokenizer weighs this one, and says where it came from
    if files.own_settings:
        saved.setdefault("defaults", LAST_UNRECORDED)
    given = parse_settings(overrides, _OVERRIDABLE)
    if "task" in given and TASKS[given["task"]].follows_data:  # the model has made those choices
        del given["task"]
    if given.get("task", saved.get("task")) != saved.get("task"):  # its preset is what is asked for
        saved = {key: saved[key] for key in saved if key not in TASKS[given["task"]].variant}
    chosen = layered(saved, given)
    tuned = {key: chosen.pop(key) for key in FITTED if key in chosen}
    if "task" not in chosen:
        abstains = detect_abstention and "unanswerable" not in chosen and can_abstain(files)
        chosen["task"] = likely_task(files, head, abstains)
        if abstains:
            chosen["unanswerable"] = True

    settings = Settings(**layered(_defaults(chosen, config), chosen))
    folder = files.config.parent
    is_onnx = (folder / ONNX).is_file() and not weights_at(folder)
    task = _task_for(files, config, head, settings, is_onnx)
    tokenizer = inputs.open_tokenizer(settings, files)
    with _naming(files.own_settings, [key for key in saved if overrides.get(key) is None]):
        config.check_fits(len(tokenizer.vocabulary), settings.max_seq_length)
        task.require_room(tokenizer.template, settings)
    if not is_onnx:
        files = replace(files, weights=find_weights(name, files.revision))
    settings = replace(settings, do_lower_case=tokenizer.do_lower_case)
    return TrainedModel(
        files, config, task, settings, tokenizer, tuned, description, "precision" in given
    )


def _description_of(files: ModelFiles) -> list[str]:
    return [sha256_of(path) for path in (files.config, files.own_settings) if path]


@contextmanager
def _naming(file: Path | None, from_file: Sequence[str]) -> Iterator[None]:
    """Checks speak of flags, which the user may never have typed."""
    try:
        yield
    except UserError as error:
        blamed = " and ".join(name for name in from_file if f"--{name} " in str(error))
        if not blamed:
            raise
        raise UserError(f"{file}: sets {blamed} (a flag can replace that): {error}") from None


def _defaults(chosen: Mapping[str, Any], config: BertConfig) -> dict[str, Any]:
    """The task's, shortened to what the model can take."""
    usual = Settings(**TASKS[chosen["task"]].defaults)
    length = chosen.get("max_seq_length", min(usual.max_seq_length, config.longest_window))
    return {
        **TASKS[chosen["task"]].defaults,
        "max_seq_length": length,
        "max_query_length": min(usual.max_query_length, max(1, length // 2)),
        "precision": "float32",
        "micro_batch": 8,
    }


def _task_for(
    files: ModelFiles, config: BertConfig, head: Head, settings: Settings, is_onnx: bool
) -> Task:
    task = task_for(settings)
    is_ours = head.architecture == config.stored_head(task.head).architecture
    if not (is_ours or (task.may_be(head) and not is_onnx)):
        raise no_head(files, task)
    if len(set(head.labels)) < len(head.labels) or len(head.labels) == 1:
        raise UserError(f"{files.config}: id2label must name two labels or more, each once")
    return task.for_model(head, settings)


def no_head(files: ModelFiles, task: Task) -> UserError:
    return UserError(
        f"{files.name}: has no trained head for --task {task.name}, so its answers would be "
        f"random. Fine-tune it first: run-mrc train --task {task.name} --model {files.name}"
    )
