"""Load a run's train, dev and test splits, keep them apart, and report on them."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import fields, replace
from functools import lru_cache
from typing import Dict, List, Mapping, Sequence, Tuple

from models.config import Head
from mrc.registry import task_for
from mrc.settings import Settings
from mrc.tasks.base import E, Example, Task
from mrc.tasks.protocols import SelfSupervised, checks_of, duplicates_of
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import held_warnings, log
from preprocess.files.records import warn_of
from preprocess.published import is_published
from preprocess.windows.cache import DataSource
from preprocess.windows.features import Features
from preprocess.windows.parts import Part, normalize_text
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

SPLITS = ("train", "dev", "test")

_Copies = Dict[Tuple[str, str], List[Example]]  # examples, by their group and duplicate key
_Pairs = List[Tuple[Example, Example]]
_WARNINGS = {
    "also_in_training": "examples that are also in training, which makes the score too high",
    "on_a_training_passage": "other questions on a passage of training, which may raise the score",
    "conflicting_duplicates": "examples that repeat another with a different label",
}


def load_splits(
    settings: Settings, tokenizer: Tokenizer, head: Head | None = None
) -> tuple[Task, dict[str, Features]]:
    """Make the task, and the windows of each split that has files.

    The task takes its labels from the training data or, if there is none, from a model's `head`.
    """
    task, splits = task_for(settings), {}
    if head and not settings.train_file:
        needs_labels = task.architecture.endswith("Classification")
        if needs_labels and not (task.accepts(head) and head.labels):
            raise UserError(
                f"the model has no labels for --task {task.name}, so it needs a --train_file"
            )
        task = task.for_model(head, settings) if task.accepts(head) else task
    overlap = overlap_of_training(task, settings)
    for split in SPLITS:
        if files_of(settings, split):
            source = source_of(files_of(settings, split), settings, split)
            source = source._replace(left_out=overlap) if split == "train" else source
            features = task.load(source, tokenizer, settings, split)
            if split == "train":
                task = task.for_training(features, settings)
                if task.labels != features.labels:  # its label ids would stand for other classes
                    features = task.load(source, tokenizer, settings, split)
            features.left_out = source.left_out
            splits[split] = features
    return task, splits


def load_folds(
    task: Task, settings: Settings, tokenizer: Tokenizer
) -> dict[int, dict[str, Features]]:
    """Make the splits of each fold, for the task that `load_splits` gave."""

    def load(fold: int, split: str) -> Features:
        source = source_of(settings.train_file, settings, split, fold)
        return task.load(source, tokenizer, settings, split)

    return {
        fold: {split: load(fold, split) for split in ("train", "dev")}
        for fold in range(1, (settings.folds or 0) + 1)
    }


def require_labels(task: Task, dev: Features) -> None:
    """Refuse dev data that cannot be scored."""
    if not task.labelled(dev.examples):
        checks_of(task).require_labels(dev)


def summarize_splits(task: Task, splits: Mapping[str, Features], settings: Settings) -> JsonObject:
    """Log what the user should know about the data, and return what report.json holds."""
    if "dev" in splits:
        try:
            require_labels(task, splits["dev"])
        except UserError as error:  # `train` has stopped on it already
            log.warning(f"dev: {error}")
    reports = {split: task.summarize(split, splits[split], settings) for split in splits}
    for split, duplicates in _report_duplicates(task, splits, settings).items():
        reports[split].update(duplicates)
    if "train" in splits and splits["train"].left_out:
        ids = list(splits["train"].left_out)
        reports["train"] = {"left_out": len(ids), **reports["train"], "left_out_ids": ids}
    return {"format": 1, "task": task.name, **reports}


def warn_of_truncation(split: str, count: int, settings: Settings) -> None:
    if count:
        log.warning(
            f"{split}: {count:,} example(s) are cut to --max_seq_length "
            f"{settings.max_seq_length} tokens"
        )


def warn_of_unknown_tokens(split: str, share: float) -> None:
    if share > 0.05:
        log.warning(
            f"{split}: {share:.1%} of tokens are not in the vocabulary. "
            "Check the model's language and --do_lower_case."
        )


# From settings to a split's examples


def file_setting(settings: Settings, split: str) -> str:
    """Name the setting that holds a split's files."""
    held_out = split == "dev" and (settings.dev_share or settings.folds)
    return "train_file" if held_out else f"{split}_file"


def files_of(settings: Settings, split: str) -> Sequence[str]:
    """List the files that a split is read from. There are none if the run has no such split."""
    return getattr(settings, file_setting(settings, split))


def source_of(
    files: Sequence[str], settings: Settings, split: str, fold: int | None = None
) -> DataSource:
    """Say which of the files' examples a split uses.

    Folds count from 1. With --folds and no `fold`, train and dev are both the whole.
    """
    part, limit = None, settings.most_examples(split)
    if settings.dev_share and split != "test":
        part = Part(2, settings.dev_share, 0, held_out=split == "dev")
    elif settings.folds and fold:
        part = Part(settings.folds, 1 / settings.folds, fold - 1, held_out=split == "dev")
    training = split == "train"
    return DataSource(
        files, training, limit, settings.encoding, settings.cache_dir, part, fold=fold
    )


def examples_of_split(
    task: Task[E, object],
    split: str,
    files: Sequence[str],
    settings: Settings,
    left_out: Sequence[str] = (),
) -> Sequence[E]:
    """Read the examples that a split uses, from its own files or from copies of them."""
    source = source_of(files, settings, split)._replace(left_out=left_out)
    return source.chosen(task.read(files, settings))


def counts_first(report: Mapping[str, object]) -> dict[str, object]:
    """Order a split's report so that a reader sees the counts before the long lists of ids."""
    return dict(sorted(report.items(), key=lambda item: item[0].endswith("_ids")))


def window_shape(settings: Settings) -> WindowShape:
    return WindowShape(**{each.name: getattr(settings, each.name) for each in fields(WindowShape)})


# Examples that occur twice


def overlap_of_training(task: Task, settings: Settings) -> list[str]:
    """List the ids of the training examples that are also in dev or test, to leave them out."""
    scored = _scored_splits(settings)
    files = [*settings.train_file, *(f for split in scored for f in files_of(settings, split))]
    if not (scored and settings.train_file) or all(map(is_published, files)):
        return []
    if isinstance(task, SelfSupervised):  # a corpus is too large to compare text by text
        _refuse_shared_files(scored, settings)
        return []
    source = source_of(settings.train_file, settings, "train")
    examples = source.in_part(task.read(settings.train_file, settings))
    overlap = _overlap(task, examples, scored, settings)
    if len(overlap) == len(examples):
        raise UserError(
            f"{source}: every training example is also in {' or '.join(scored)}, so a score "
            "would only show what the model remembers. Give other examples to score, or hold "
            "some out with --dev_share. To train on them all the same, add --keep_overlap."
        )
    return _left_out("train", overlap)


def unlabelled_examples(task: Task, settings: Settings) -> tuple[Sequence[Example], list[str]]:
    """Read --unlabelled_file. Also return the ids of those left out as being in dev or test."""
    if not settings.unlabelled_file:
        return (), []
    examples = task.read(settings.unlabelled_file, settings)
    overlap = _overlap(task, examples, _scored_splits(settings, held_out=True), settings)
    left_out = _left_out("unlabelled", overlap)
    gone = set(left_out)
    return [each for each in examples if each.id not in gone], left_out


def _scored_splits(settings: Settings, held_out: bool = False) -> list[str]:
    """List the splits to keep out of training. A dev that is `held_out` is apart already."""
    if settings.keep_overlap or settings.max_steps == 0:
        return []
    return [
        split
        for split in ("dev", "test")
        if files_of(settings, split) and (held_out or file_setting(settings, split) != "train_file")
    ]


def _refuse_shared_files(splits: Sequence[str], settings: Settings) -> None:
    trained_on = set(map(os.path.realpath, settings.train_file))
    for split in splits:
        for name in files_of(settings, split):
            if os.path.realpath(name) in trained_on:
                raise UserError(
                    f"{name}: is in both training and {split}, so its score would be too high. "
                    "Name it once, or add --keep_overlap."
                )


def _overlap(
    task: Task, examples: Sequence[Example], splits: Sequence[str], settings: Settings
) -> list[Example]:
    whole = replace(settings, max_test_examples=None)  # that limit may change when a run resumes
    with held_warnings():  # they may be wrong until the task has its labels, and `load` gives them
        scored = [x for s in splits for x in examples_of_split(task, s, files_of(whole, s), whole)]
    asked = _copies(task, scored)
    return [x for key, alike in _copies(task, examples).items() if key in asked for x in alike]


def _left_out(name: str, overlap: Sequence[Example]) -> list[str]:
    cases = [f"id {each.id}" for each in overlap]
    warn_of(f"{name}: examples left out of training, since they are also in dev or test", cases)
    return [each.id for each in overlap]


def _report_duplicates(
    task: Task, splits: Mapping[str, Features], settings: Settings
) -> dict[str, dict[str, object]]:
    """Warn of duplicates, and return each split's counts and ids."""
    # With folds, dev is the training data over again, and no fold is scored on what it learnt.
    copies = {
        split: _copies(task, duplicates_of(task).examples_of(split, features, settings))
        for split, features in splits.items()
        if not (settings.folds and split == "dev")
    }
    reports: dict[str, dict[str, object]] = {}
    for split in filter(copies.get, copies):
        found = {"conflicting_duplicates": _conflicting(task, copies[split])}
        if split != "train" and "train" in copies:
            found = {**_seen_in_training(copies[split], copies["train"]), **found}
        reports[split] = {kind: len(pairs) for kind, pairs in found.items()}
        for kind, pairs in found.items():
            reports[split][f"{kind}_ids"] = [example.id for example, _ in pairs]
            cases = [f"id {example.id} and id {twin.id}" for example, twin in pairs]
            warn_of(f"{split}: {_WARNINGS[kind]}", cases)
    return reports


def _copies(task: Task, examples: Sequence[Example]) -> _Copies:
    copies, key_of = defaultdict(list), duplicates_of(task).duplicate_key
    normalize_group = lru_cache(maxsize=None)(normalize_text)  # many questions share a passage
    for each in examples:
        copies[normalize_group(each.group), normalize_text(key_of(each))].append(each)
    return copies


def _conflicting(task: Task, copies: _Copies) -> _Pairs:
    """Pair each example with the first labelled copy of it, where the two disagree."""
    rules = duplicates_of(task)
    repeated = (task.labelled(alike) for alike in copies.values() if len(alike) > 1)
    labelled = (list(filter(rules.is_comparable, alike)) for alike in repeated)
    return [(x, alike[0]) for alike in labelled for x in alike[1:] if rules.disagree(x, alike[0])]


def _seen_in_training(scored: _Copies, train: _Copies) -> dict[str, _Pairs]:
    """Pair each scored example with its copy in training, or with one on the same text."""
    of_group = {group: alike[0] for (group, _), alike in train.items()}
    seen: dict[str, _Pairs] = {"also_in_training": []}
    for (group, asked), alike in scored.items():
        if (group, asked) in train:
            seen["also_in_training"] += [(each, train[group, asked][0]) for each in alike]
        elif group in of_group:
            seen.setdefault("on_a_training_passage", []).extend((x, of_group[group]) for x in alike)
    return seen
