"""From the settings that a user gave to the model files, tokenizer and data that they mean."""

from __future__ import annotations

import math
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from models.config import SPAN_HEAD, BertConfig, Head
from mrc_base import __version__
from mrc.settings import GOOGLE_FILES, Settings, layered
from mrc.settings.releases import release_in
from mrc.tasks import TASKS, changes_to_preset, default_model, default_reader, recipe, task_for
from mrc.tasks.data import Data, file_setting, files_of, source_of
from mrc.tasks.guessing import can_abstain
from mrc.tasks.reading.fitting import COVERED, abstaining, covering, limits_for, windows_for
from mrc.tasks.repeats import overlap_of_training, report_repeats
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
_MODEL_SOURCES = {"model", *GOOGLE_FILES}
_DATA_SOURCES = {"train_file", "dev_file", "test_file", "data_dir"}


def resolve(
    task_name: str,
    given: Mapping[str, Any],
    sample_allowed: bool = True,
    to_train: bool = False,
) -> Settings:
    """Fill in the task's defaults, then the downloaded data or, failing all else, the sample.

    A task without a published recipe fits its model and limits to the data and, `to_train`, its
    recipe and dev set too.
    """
    preset, typed = TASKS[task_name], given
    given = {**release_in(given).settings, **given}
    if given.get("dev_share") == 0:  # it is stored as None, which `typed` tells from "not said"
        del given["dev_share"]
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
    settings = replace(settings, **found)
    if preset.published or not (settings.release.fits_data and _deciding_files(settings)):
        return settings
    fitted = _fitted_to_data(settings, typed, to_train)
    _tell_of_fitting(settings, fitted)
    return fitted


def suited_to_data(settings: Settings, given: Mapping[str, Any]) -> Settings:
    """Add what `qa` leaves to the data and needs no model for: the scorer and kinds of answer."""
    files = _deciding_files(settings)
    if not (files and TASKS[settings.task].follows_data):
        return settings
    task = task_for(settings)
    examples = task.data.quietly_in(files, settings)
    return replace(settings, **{**task.settings_for(examples, given), **given})


def _deciding_files(settings: Settings) -> Sequence[str]:
    return () if settings.sample else settings.train_file or settings.dev_file or settings.test_file


def _fitted_to_data(settings: Settings, given: Mapping[str, Any], to_train: bool) -> Settings:
    def under_given(chosen: Mapping[str, Any]) -> Settings:
        return replace(settings, **{name: chosen[name] for name in chosen if name not in given})

    data = task_for(settings).data
    examples = data.quietly_in(_deciding_files(settings), settings)
    trains = to_train and bool(settings.train_file) and settings.max_steps != 0
    if not given.keys() & _MODEL_SOURCES:
        settings = replace(settings, model=_model_for(data, examples, settings))
    windows, has_head = 1.0, False
    if TASKS[settings.task].follows_data:
        model, tokenizer, longest_window = _starting_point(settings)
        settings = under_given(limits_for(examples, tokenizer, longest_window, settings, given))
        has_head = bool(model and Head.from_json_file(model.config) == SPAN_HEAD)
        abstains = bool(model and has_head and can_abstain(model))
        if trains:
            dev = [data.quietly_in(settings.dev_file, settings)] if settings.dev_file else []
            settings = under_given(abstaining([examples, *dev], abstains, given))
            windows = windows_for(examples, tokenizer, settings)
        elif to_train and abstains and "negatives" not in given:
            settings = under_given({"unanswerable": True})
        _refuse_misfits_of_scored(settings, given)
    labelled = sum(map(task_for(settings).data.is_labelled, examples))
    if trains and labelled:
        settings = under_given(recipe.held_out(examples, labelled, given))
        share = 1 - (1 / settings.folds if settings.folds else settings.dev_share or 0)
        count = min(labelled * share, settings.max_train_examples or math.inf)
        settings = under_given(recipe.schedule(count * windows, has_head, given))
    return under_given({"seed": Settings.seed[:1]} if to_train else {})


def _refuse_misfits_of_scored(settings: Settings, given: Mapping[str, Any]) -> None:
    """What was chosen for the training files was not typed, and may not suit dev or test."""
    data = task_for(settings).data
    as_typed = replace(settings, scorer=given.get("scorer"), yes_no=given.get("yes_no"))
    for split, files in [("dev", settings.dev_file), ("test", settings.test_file)]:
        if files:
            data.refuse_misfits(split, data.quietly_in(files, settings), as_typed)


def _model_for(data: Data[Any], examples: Sequence[Any], settings: Settings) -> str:
    language = settings.language or data.language_of(examples) or "english"
    if not TASKS[settings.task].follows_data:
        return default_model(language)
    reader = default_reader(language)
    if reader is None:
        log.info("The trained Chinese reader needs the `torch` extra, so a bare encoder is used")
    return reader or default_model(language)


def _starting_point(settings: Settings) -> tuple[ModelFiles | None, Tokenizer, int]:
    """The model's files without weights, its tokenizer, and the longest window that it takes."""
    with held_warnings():  # they are shown when the model is opened for use
        only_vocabulary = settings.vocab_file and not settings.bert_config_file
        model = None if only_vocabulary else find_model_files(settings, weights=False)
        with _naming_the_bare_encoder(settings):
            longest = BertConfig.from_json_file(model.config).longest_window if model else 0
            return model, _tokenizer(settings, model), longest or Settings.max_seq_length


def _tell_of_fitting(before: Settings, after: Settings) -> None:
    usual, chosen = asdict(before), asdict(after)
    words = [
        f"--{name} {value[0] if name == 'seed' else 'true' if value is True else value}"
        for name, value in chosen.items()
        if value != usual[name]
    ]
    if words:
        log.info(f"Fitted to the data: {' '.join(words)}")


@contextmanager
def _naming_the_bare_encoder(settings: Settings) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        language = settings.language or ""
        if not (TASKS[settings.task].follows_data and settings.model == default_reader(language)):
            raise
        raise UserError(
            f"the default reader for this language cannot be used: {error}\n"
            "To start from a bare encoder, which needs more data, give "
            f"--model {default_model(language)}"
        ) from None


def find_model_files(settings: Settings, weights: bool) -> ModelFiles:
    if settings.model:
        with _naming_the_bare_encoder(settings):
            return find_model(settings.model, weights=weights)
    if not (settings.bert_config_file and settings.vocab_file):
        raise UserError("give --model, or both --bert_config_file and --vocab_file")
    checkpoint = settings.init_restore_dir if weights else None
    return google_model(settings.bert_config_file, settings.vocab_file, checkpoint)


def open_tokenizer(settings: Settings, files: ModelFiles | None) -> Tokenizer:
    """The model's tokenizer; without a model, that of --vocab_file."""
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
    return Tokenizer(
        files.tokenizer if files else TokenizerFiles.around(str(settings.vocab_file)),
        settings.do_lower_case,
        settings.to_simplified,
        saved_lower_case=files.saved_settings().get("do_lower_case") if files else None,
        spaced_words=TASKS[settings.task].family == "ner",  # its words are tokenised one by one
        join_lines=TASKS[settings.task].family == "reading" and settings.release.joins_lines,
    )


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
    overlap = overlap_of_training(task.data, settings)
    for split in filter(partial(files_of, settings), SPLITS):
        source = source_of(files_of(settings, split), settings, split)
        source = source._replace(left_out=overlap) if split == "train" else source
        # What is odd in the training files has been said once.
        with nullcontext() if _has_own_files(settings, split) else held_warnings():
            store = splits[split] = task.data.load(source, tokenizer, settings, split)
        store.left_out = source.left_out
        task = task.adapted_to(store, settings) if split == "train" else task
    return task, splits


def load_folds(
    task: Task, settings: Settings, tokenizer: Tokenizer
) -> dict[int, dict[str, Features]]:
    """The splits of each fold, for the task that `load_splits` has adapted to the whole."""
    with held_warnings():  # those of the whole say it all
        return {
            fold: {
                split: task.data.load(
                    source_of(settings.train_file, settings, split, fold),
                    tokenizer,
                    settings,
                    split,
                )
                for split in ("train", "dev")
            }
            for fold in range(1, (settings.folds or 0) + 1)
        }


def with_answer_length(task: Task, splits: Mapping[str, Features], settings: Settings) -> Settings:
    """With a number for --max_ans_length auto."""
    if settings.max_ans_length != "auto":
        return settings
    lengths = task.data.answer_lengths(splits["train"]) if "train" in splits else []
    if not lengths:
        raise UserError("--max_ans_length auto needs training questions that a span answers")
    length = covering(lengths)
    log.info(f"--max_ans_length {length} covers {COVERED:.1%} of the training answers")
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
    if "train" in splits and splits["train"].left_out:
        ids = list(splits["train"].left_out)
        reports["train"] = {"left_out": len(ids), **reports["train"], "left_out_ids": ids}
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
