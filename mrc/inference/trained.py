"""A trained model's files, and the settings that it answers with. No TensorFlow is needed."""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Mapping

from evaluate.reading.scorers.cmrc import HAN
from models.config import SPAN_HEAD, BertConfig, Head
from mrc import inputs
from mrc.settings import Settings, values
from mrc.tasks import ALIASES, TASKS, Task
from mrc_base.errors import UserError
from mrc_base.files import PathLike, sha256_of
from mrc_base.log import log
from mrc_base.model_files import ONNX, ModelFiles, find_model, find_weights
from mrc_base.weight_files import weights_at
from preprocess.windows.features import INPUTS
from tokenizations.vocabulary import read_vocabulary
from tokenizations.wordpiece import Tokenizer

MODEL_SETTINGS = (  # what a model folder needs, to answer as it did in training
    "task",
    "do_lower_case",
    "to_simplified",
    "max_seq_length",
    "doc_stride",
    "max_query_length",
    "max_ans_length",
    "n_best",
    "precision",
    "micro_batch",
    "text_columns",
    "label_column",
    "max_predictions_per_seq",
    "crf",
)
_TUNED = ("no_answer_threshold", "temperature")
_SAVED = (*MODEL_SETTINGS, *_TUNED)


@dataclass(frozen=True)
class TrainedModel:
    files: ModelFiles  # an ONNX export has no `weights`
    config: BertConfig
    task: Task  # with the model's labels
    settings: Settings
    tokenizer: Tokenizer
    tuned: dict[str, float]  # the no-answer threshold and the temperature, if it has them

    @property
    def input_names(self) -> tuple[str, ...]:
        return (*INPUTS, *self.task.signature.more_inputs)

    @property
    def onnx_file(self) -> Path | None:
        return None if self.files.weights else self.files.config.with_name(ONNX)

    def weights_fingerprint(self) -> str:
        return sha256_of(self.onnx_file) if self.onnx_file else self.files.weights_fingerprint()

    def saved_settings(self) -> dict[str, Any]:
        """What a copy of this model must store, to answer alike."""
        return {**{name: getattr(self.settings, name) for name in MODEL_SETTINGS}, **self.tuned}


def open_trained(
    name_or_folder: PathLike, overrides: Mapping[str, Any] = MappingProxyType({})
) -> TrainedModel:
    """Settings come from `overrides`, else from the model's folder, else from its task."""
    name = os.fspath(name_or_folder)
    files = find_model(name, weights=False)
    config, head = BertConfig.from_json_file(files.config), Head.from_json_file(files.config)
    saved = {key: value for key, value in files.saved_settings().items() if key in _SAVED}
    saved = _checked(saved, f"{files.own_settings}: ")
    saved.pop("do_lower_case", None)  # the tokenizer weighs this one, and says where it came from
    chosen = {**saved, **_checked(overrides, "")}
    tuned = {key: chosen.pop(key) for key in _TUNED if key in chosen}
    if "task" not in chosen:
        chosen["task"] = _likely_task(files, head)

    settings = Settings(**{**_defaults(chosen, config), **chosen})
    folder = files.config.parent
    is_onnx = (folder / ONNX).is_file() and not weights_at(folder)
    task = _task_for(files, head, settings, is_onnx)
    tokenizer = inputs.open_tokenizer(settings, files)
    config.check_fits(len(tokenizer.vocabulary), settings.max_seq_length)
    if not is_onnx:
        files = replace(files, weights=find_weights(name))
    settings = replace(settings, do_lower_case=tokenizer.do_lower_case)
    return TrainedModel(files, config, task, settings, tokenizer, tuned)


def _checked(given: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Hold values from a file or a program to the rules of their flags. None means not given."""
    checked = {}
    for name, value in given.items():
        if name not in _PARSERS:
            raise UserError(f"there is no setting {name!r}. The settings: {', '.join(_PARSERS)}.")
        if value is not None:
            try:
                checked[name] = _parsed(name, value)
            except ValueError as error:
                raise UserError(f"{source}{name}: {error}, not {value!r}") from None
    return checked


def _parsed(name: str, value: Any) -> Any:
    if name == "text_columns":
        return tuple(map(str, value if isinstance(value, (list, tuple)) else [value]))
    return _PARSERS[name](str(value))


def _defaults(chosen: Mapping[str, Any], config: BertConfig) -> dict[str, Any]:
    """The task's, shortened to what the model can take."""
    usual = Settings(**TASKS[chosen["task"]].defaults)
    length = chosen.get("max_seq_length", min(usual.max_seq_length, config.max_position_embeddings))
    return {
        **TASKS[chosen["task"]].defaults,
        "max_seq_length": length,
        "max_query_length": min(usual.max_query_length, max(1, length // 2)),
        "precision": "float32",
        "micro_batch": 8,
    }


def _task_for(files: ModelFiles, head: Head, settings: Settings, is_onnx: bool) -> Task:
    task = TASKS[settings.task]
    wanted = task.head.architecture
    # Others' span heads come under many names, or none, so only their tensors can tell.
    if head.architecture != wanted and (is_onnx or head.labels or task.head != SPAN_HEAD):
        raise no_head(files, task)
    if len(set(head.labels)) < len(head.labels) or len(head.labels) == 1:
        raise UserError(f"{files.config}: id2label must name two labels or more, each once")
    return task.for_model(head, settings)


def no_head(files: ModelFiles, task: Task) -> UserError:
    return UserError(
        f"{files.name}: has no trained head for --task {task.name}, so its answers would be "
        f"random. Fine-tune it first: run-mrc train --task {task.name} --model {files.name}"
    )


def _likely_task(files: ModelFiles, head: Head) -> str:
    for name, each in TASKS.items():
        if each.head.architecture == head.architecture != SPAN_HEAD.architecture:
            return name
    if head.labels:
        raise UserError(f"{files.name}: is a model {head.architecture}, which no task here serves")
    vocabulary = read_vocabulary(files.vocab)
    chinese = sum(re.search(f"[{HAN}]", token) is not None for token in vocabulary)
    task = "cmrc2018" if chinese > len(vocabulary) / 3 else "squad"
    log.info(f"{files.name} names no task; by its vocabulary, it is read as --task {task}")
    return task


def _task(text: str) -> str:
    return str(values.one_of(*TASKS)(ALIASES.get(text.lower(), text.lower())))


def _finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise ValueError("expected a number")


_PARSERS: dict[str, values.Parser] = {
    "task": _task,
    **{
        setting.name: setting.metadata["parse"]
        for setting in fields(Settings)
        if setting.metadata and setting.name in (*MODEL_SETTINGS, "threads")
    },
    "no_answer_threshold": _finite,
    "temperature": values.positive,
}
