"""From the settings that a user gave to the model files, tokenizer and data that they mean."""

from __future__ import annotations

import math
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from models.config import BertConfig, Head
from mrc import __version__
from mrc.settings import GOOGLE_FILES, Settings, layered
from mrc.tasks import TASKS, changes_to_preset, default_model, task_for
from mrc.tasks.data import file_setting, files_of
from mrc.tasks.repeats import report_repeats
from mrc.tasks.task import Task
from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log
from mrc_base.model_files import ModelFiles, find_model, google_model
from mrc_base.tokenizer_files import TokenizerFiles
from preprocess.published import find_published
from preprocess.windows.cache import default_cache_dir, writing_to_cache
from preprocess.windows.features import Features
from tokenizations.template import FEWEST_IN_A_PAIR
from tokenizations.tokenizer import Tokenizer

SPLITS = ("train", "dev", "test")
_ANSWERS_COVERED = 0.995
_MODEL_SOURCES = {"model", *GOOGLE_FILES}
_DATA_SOURCES = {"train_file", "dev_file", "test_file", "data_dir"}


def resolve(task_name: str, given: Mapping[str, Any], sample_allowed: bool = True) -> Settings:
    """Fill in the task's defaults, then the downloaded data or, failing all else, the sample."""
    preset = TASKS[task_name]
    if given.get("negatives"):
        given = {"unanswerable": True, **given}
    if given.get("folds"):  # each seed is that many trainings
        given = {"seed": Settings.seed[:1], **given}
    settings = Settings(**{**layered(preset.defaults, given), "task": task_name})
    if settings.dev_file and not _has_own_files(settings, "dev"):
        flag = "--folds" if settings.folds else "--dev_share"
        raise UserError(f"{flag} takes dev from the training data, so leave out --dev_file")
    settings = suited_to_data(settings, given)
    room = settings.max_seq_length - settings.max_query_length - FEWEST_IN_A_PAIR
    if room <= 0 and "max_query_length" not in given:
        settings = replace(settings, max_query_length=max(1, settings.max_seq_length // 2))
    published = {} if settings.train_file else find_published(task_name, settings.data_dir)
    if sample_allowed and not published and not given.keys() & (_MODEL_SOURCES | _DATA_SOURCES):
        return _on_sample(
            replace(settings, **{"precision": "float32", **preset.sample_recipe, **given})
        )
    found: dict[str, Any] = {
        f"{split}_file": (str(path),)
        for split, path in published.items()
        if split != "test" and f"{split}_file" not in given and _has_own_files(settings, split)
    }
    if not given.keys() & _MODEL_SOURCES:
        found["model"] = default_model(task_for(settings).language)
    return replace(settings, **found)


def suited_to_data(settings: Settings, given: Mapping[str, Any]) -> Settings:
    """With what the task leaves to the training files or, failing those, the other splits'."""
    files = settings.train_file or settings.dev_file or settings.test_file
    if settings.sample or not (files and TASKS[settings.task].follows_data):
        return settings
    task = task_for(settings)
    with held_warnings():  # they are shown when the files are read for use
        examples = task.data.examples_in(files, settings)
    return replace(settings, **{**task.settings_for(examples, given), **given})


def find_model_files(settings: Settings, weights: bool) -> ModelFiles:
    if settings.model:
        return find_model(settings.model, weights=weights)
    if not (settings.bert_config_file and settings.vocab_file):
        raise UserError("give --model, or both --bert_config_file and --vocab_file")
    checkpoint = settings.init_restore_dir if weights else None
    return google_model(settings.bert_config_file, settings.vocab_file, checkpoint)


def open_tokenizer(settings: Settings, files: ModelFiles | None) -> Tokenizer:
    """The model's tokenizer; without a model, that of --vocab_file."""
    tokenizer = Tokenizer(
        files.tokenizer if files else TokenizerFiles.around(str(settings.vocab_file)),
        settings.do_lower_case,
        settings.to_simplified,
        saved_lower_case=files.saved_settings().get("do_lower_case") if files else None,
        spaced_words=TASKS[settings.task].family == "ner",  # its words are tokenised one by one
        join_lines=TASKS[settings.task].family == "reading",
    )
    entries = len(tokenizer.vocabulary)
    if settings.vocab_size not in (None, entries):
        raise UserError(
            f"--vocab_size is {settings.vocab_size}, "
            f"but {tokenizer.vocab_file} has {entries} entries"
        )
    casing = "lower-cased" if tokenizer.do_lower_case else "not lower-cased"
    log.info(f"Text is {casing}: {tokenizer.casing_reason}")
    return tokenizer


def open_config(settings: Settings, files: ModelFiles, tokenizer: Tokenizer) -> BertConfig:
    config = BertConfig.from_json_file(files.config)
    config.check_fits(len(tokenizer.vocabulary), settings.max_seq_length)
    layers = settings.num_layers or config.num_hidden_layers
    if layers > config.num_hidden_layers:
        raise UserError(
            f"--num_layers is {layers}, but {files.name} has {config.num_hidden_layers}"
        )
    config.check_keeps(settings.layers)
    return replace(
        config,
        num_hidden_layers=len(settings.layers) or layers,
        hidden_dropout_prob=settings.dropout,
        attention_probs_dropout_prob=settings.dropout,
    )


def load_splits(
    settings: Settings, tokenizer: Tokenizer, head: Head | None = None
) -> tuple[Task, dict[str, Features]]:
    """The task, and the windows of each split that has files.

    The task is adapted to the training data or, if there is none, to a trained model's `head`.
    """
    task, splits = task_for(settings), {}
    if head and not settings.train_file:
        if task.architecture.endswith("Classification") and not (task.may_be(head) and head.labels):
            raise UserError(
                f"the model has no labels for --task {task.name}, so it needs a --train_file"
            )
        task = task.for_model(head, settings) if task.may_be(head) else task
    for split in SPLITS:
        files = files_of(settings, split)
        if files:
            # What is odd in the training files has been said once.
            with nullcontext() if _has_own_files(settings, split) else held_warnings():
                splits[split] = task.data.load(files, tokenizer, settings, split)
            task = task.adapted_to(splits[split], settings) if split == "train" else task
    return task, splits


def load_folds(
    task: Task, settings: Settings, tokenizer: Tokenizer
) -> dict[int, dict[str, Features]]:
    """The splits of each fold, for the task that `load_splits` has adapted to the whole."""
    with held_warnings():  # those of the whole say it all
        return {
            fold: {
                split: task.data.load(settings.train_file, tokenizer, settings, split, fold)
                for split in ("train", "dev")
            }
            for fold in range(1, (settings.folds or 0) + 1)
        }


def with_answer_length(task: Task, splits: Mapping[str, Features], settings: Settings) -> Settings:
    """With a number for --max_ans_length auto."""
    if settings.max_ans_length != "auto":
        return settings
    lengths = sorted(task.data.answer_lengths(splits["train"])) if "train" in splits else []
    if not lengths:
        raise UserError("--max_ans_length auto needs training questions that a span answers")
    length = lengths[math.ceil(_ANSWERS_COVERED * len(lengths)) - 1]
    log.info(f"--max_ans_length {length} covers {_ANSWERS_COVERED:.1%} of the training answers")
    return replace(settings, max_ans_length=length)


def report_on(task: Task, splits: Mapping[str, Features], settings: Settings) -> dict[str, Any]:
    """What report.json holds."""
    settings = with_answer_length(task, splits, settings)
    if "dev" in splits:
        try:
            task.data.require_labels(splits["dev"])
        except UserError as error:  # `train` has stopped on it already
            log.warning(f"dev: {error}")
    reports = {split: task.data.report(split, store, settings) for split, store in splits.items()}
    for split, repeats in report_repeats(task.data, splits, settings).items():
        reports[split].update(repeats)
    return {"format": 1, "task": task.name, **reports}


def _has_own_files(settings: Settings, split: str) -> bool:
    return file_setting(settings, split) == f"{split}_file"


def _on_sample(settings: Settings) -> Settings:
    changes = (f"{name}_{value}" for name, value in changes_to_preset(settings).items())
    name = "-".join([settings.task, *changes])
    folder = Path(settings.cache_dir or default_cache_dir(), f"sample-{__version__}", name)
    with writing_to_cache(folder.parent):
        train, dev = task_for(settings).write_sample(folder)
    return replace(
        settings,
        sample=True,
        encoding=None,  # the sample is UTF-8, whatever the user's own files are
        train_file=(str(train),),
        dev_file=(str(dev),) if _has_own_files(settings, "dev") else (),
        bert_config_file=str(folder / "config.json"),
        vocab_file=str(folder / "vocab.txt"),
    )
