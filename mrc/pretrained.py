"""The model that a command starts from: its default, files, tokenizer, config and settings.

Within a command, the files are found once, and the tokenizer and the config are opened once.
"""

from __future__ import annotations

import json
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Iterator, NamedTuple

from models.config import SPAN_HEAD, BertConfig, Head
from mrc.registry import TASK, TASKS, task_for
from mrc.settings import SAVED, Settings, SettingValues
from mrc.settings.releases import release_in
from mrc.tasks.base import Task
from mrc.tasks.detection import can_abstain, saved_settings
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.model_files import ModelFiles, find_model, find_weights, google_model
from mrc_base.tokenizer_files import TokenizerFiles
from preprocess.files.read_once import compute_once, content_hash
from tokenizations.tokenizer import Tokenizer

_CHINESE_BERT = "google-bert/bert-base-chinese"
_MODELS = {
    "english": "google-bert/bert-base-uncased",
    "simplified": _CHINESE_BERT,
    "traditional": _CHINESE_BERT,
}
_MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
_CHINESE_READER = "hfl/chinese-pert-base-mrc"
_READERS = {
    "english": "deepset/tinyroberta-squad2",
    "simplified": _CHINESE_READER,
    "traditional": _CHINESE_READER,
}
_MULTILINGUAL_READER = "timpal0l/mdeberta-v3-base-squad2"

_NOT_INHERITED = (
    *("precision", "micro_batch"),  # they suit a machine
    *("no_answer_threshold", "temperature"),  # they were fitted on another dev set
    "do_lower_case",  # the tokenizer reads the model's casing for itself
    "defaults",  # a new run has today's
)
_INHERITED = {"task": TASK, **{name: SAVED[name] for name in SAVED if name not in _NOT_INHERITED}}
_LEFT_TO_NEW_DATA = {
    *("language", "scorer", "unanswerable", "yes_no"),
    *("max_ans_length", "max_query_length", "doc_stride", "window_overlap"),
}


def default_model(language: str) -> str:
    return _MODELS.get(language, _MULTILINGUAL_BERT)


def default_reader(language: str) -> str | None:
    """Name a trained reader for the language. The Chinese one exists only in PyTorch's format."""
    reader = _READERS.get(language, _MULTILINGUAL_READER)
    return None if reader == _CHINESE_READER and not find_spec("torch") else reader


def follows_data(task: str) -> bool:
    """Whether the task is like `qa`: its scorer, answer kinds and reader depend on the data."""
    preset = TASKS[task]
    return not preset.published and issubclass(preset.task_class, ReadingTask)


def find_model_files(settings: Settings, weights: bool) -> ModelFiles:
    if settings.model:
        with _suggesting_bare_encoder(settings):
            files = _without_weights(settings.model)
            found = find_weights(files.name, files.revision) if weights else None
        return replace(files, weights=found)
    if not (settings.bert_config_file and settings.vocab_file):
        raise UserError("give --model, or both --bert_config_file and --vocab_file")
    checkpoint = settings.init_restore_dir if weights else None
    return google_model(settings.bert_config_file, settings.vocab_file, checkpoint)


def _without_weights(name: str) -> ModelFiles:
    return compute_once(("model", name), lambda: find_model(name, weights=False))


def open_tokenizer(settings: Settings, files: ModelFiles | None) -> Tokenizer:
    """Open the model's tokenizer or, without a model, that of --vocab_file."""
    tokenizer = _tokenizer(settings, files)
    entries = len(tokenizer.vocabulary)
    if settings.vocab_size not in (None, entries):
        raise UserError(
            f"--vocab_size is {settings.vocab_size}, "
            f"but {tokenizer.vocab_file} has {entries} entries"
        )
    casing = "lower-cased" if tokenizer.do_lower_case else "not lower-cased"
    log.info(f"Text is {casing}: {tokenizer.casing_reason}")
    return tokenizer


def _tokenizer(settings: Settings, files: ModelFiles | None) -> Tokenizer:
    source = files.tokenizer if files else TokenizerFiles.around(str(settings.vocab_file))
    saved = files.saved_settings().get("do_lower_case") if files else None
    options = dict(TASKS[settings.task].task_class.tokenizer_options)
    if not settings.release.joins_lines:
        options.pop("join_lines", None)
    lower, simplified = settings.do_lower_case, settings.to_simplified
    key = (repr(source), *source.contents.values(), lower, simplified, str(saved), *options.items())
    return compute_once(
        key, lambda: Tokenizer(source, lower, simplified, saved_lower_case=saved, **options)
    )


def open_config(settings: Settings, files: ModelFiles, tokenizer: Tokenizer) -> BertConfig:
    """Open the model's config, with the layers and the dropout that the settings ask for."""
    config = _config(files)
    config.validate_input_sizes(len(tokenizer.vocabulary), settings.max_seq_length)
    layers = settings.num_layers or config.num_hidden_layers
    if layers > config.num_hidden_layers:
        raise UserError(
            f"--num_layers is {layers}, but {files.name} has {config.num_hidden_layers}"
        )
    config.validate_kept_layers(settings.layers)
    return replace(
        config.with_sizes([config.sizes[layer] for layer in settings.layers or range(layers)]),
        hidden_dropout_prob=settings.dropout,
        attention_probs_dropout_prob=settings.dropout,
    )


def _config(files: ModelFiles) -> BertConfig:
    key = ("config", files.config, content_hash(files.config))
    return compute_once(key, lambda: BertConfig.from_json_file(files.config))


class StartingReader(NamedTuple):
    """What `qa` must know of its starting model to choose limits and a recipe."""

    tokenizer: Tokenizer
    longest_window: int
    has_head: bool = False
    can_abstain: bool = False


def describe_reader(settings: Settings) -> StartingReader:
    if settings.vocab_file and not settings.bert_config_file:
        return StartingReader(_tokenizer(settings, None), Settings.max_seq_length)
    files = find_model_files(settings, weights=False)
    with _suggesting_bare_encoder(settings):
        longest, tokenizer = _config(files).longest_window, _tokenizer(settings, files)
    has_head = Head.from_json_file(files.config) == SPAN_HEAD
    return StartingReader(tokenizer, longest, has_head, has_head and can_abstain(files))


@contextmanager
def _suggesting_bare_encoder(settings: Settings) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        language = settings.language or ""
        if not (follows_data(settings.task) and settings.model == default_reader(language)):
            raise
        raise UserError(
            f"the default reader for this language cannot be used: {error}\n"
            "To start from a bare encoder, which needs more data, give "
            f"--model {default_model(language)}"
        ) from None


def settings_to_continue(given: SettingValues) -> SettingValues:
    """Propose the task and settings that were saved with the --model, if run-mrc trained it."""
    saved = saved_settings(_without_weights(given["model"]), _INHERITED)
    if "task" not in saved:
        return {}
    is_reader = TASKS[saved["task"]].task_class is ReadingTask
    if is_reader and given.get("train_file") and release_in(given).fits_data:
        saved = {name: saved[name] for name in saved if name not in _LEFT_TO_NEW_DATA}
        saved["task"] = "qa"
    log.info(f"Training on as --task {saved['task']}, with the settings of {given['model']}")
    if given.get("negatives"):
        saved.pop("unanswerable", None)
    if saved.get("max_query_length") == Settings.max_query_length:
        del saved["max_query_length"]  # so that it still shrinks with a short window
    return saved


def warn_of_changed_settings(model: ModelFiles, settings: Settings) -> None:
    """List the settings in which this run differs from the one that trained the model."""
    trained_for = model.saved_settings().get("task")
    if isinstance(trained_for, str) and trained_for not in TASKS:  # its encoder still serves
        log.info(f"{model.name} was trained for --task {trained_for}")
        return
    saved = saved_settings(model, _INHERITED)
    if "task" not in saved:
        return
    if TASKS[saved["task"]].task_class is not TASKS[settings.task].task_class:
        log.info(f"{model.name} was trained for --task {saved['task']}")
        return
    before, now = _in_effect(Settings(**saved)), _in_effect(settings)
    changes = [
        f"--{name} was {json.dumps(before[name])} and is now {json.dumps(now[name])}"
        for name in _INHERITED
        if before[name] != now[name]
    ]
    if changes:
        log.warning(f"{model.name} was trained with other settings: {'; '.join(changes)}")


def _in_effect(settings: Settings) -> SettingValues:
    task = task_for(settings)
    left_to_task = {name: getattr(task, name) for name in TASKS[settings.task].variant}
    return {**settings.as_json(), **left_to_task}


def task_of_model(
    files: ModelFiles, config: BertConfig, head: Head, settings: Settings, is_onnx: bool
) -> Task:
    """Return the settings' task with the model's labels. The model must have a head for it."""
    task = task_for(settings)
    is_ours = head.architecture == config.stored_head(task.head).architecture
    if not (is_ours or (task.accepts(head) and not is_onnx)):
        raise no_head(files, task)
    if len(set(head.labels)) < len(head.labels) or len(head.labels) == 1:
        raise UserError(f"{files.config}: id2label must name two labels or more, each once")
    return task.for_model(head, settings)


def no_head(files: ModelFiles, task: Task) -> UserError:
    return UserError(
        f"{files.name}: has no trained head for --task {task.name}, so its answers would be "
        f"random. Fine-tune it first: run-mrc train --task {task.name} --model {files.name}"
    )
