"""Examples that occur twice: in training and where they are scored, or with different labels."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import Any, Dict, List, Mapping, Sequence, Tuple

from mrc.settings import Settings
from mrc.tasks.data import Data, file_setting, files_of, source_of
from mrc_base.errors import UserError
from mrc_base.log import held_warnings
from preprocess.files.records import warn_of
from preprocess.published import is_published
from preprocess.windows.features import Features
from preprocess.windows.parts import normalize_text

Copies = Dict[Tuple[str, str], List[Any]]  # examples, by their group and what else they ask

_WARNINGS = {
    "also_in_training": "examples that are also in training, which makes the score too high",
    "on_a_training_passage": "other questions on a passage of training, which may raise the score",
    "conflicting_duplicates": "examples that repeat another with a different label",
}


def overlap_of_training(data: Data[Any], settings: Settings) -> list[str]:
    """The ids of the training examples that are also in dev or test, and are to be left out."""
    scored = _scored_splits(settings)
    files = [*settings.train_file, *(f for split in scored for f in files_of(settings, split))]
    if not (scored and settings.train_file) or all(map(is_published, files)):
        return []
    if not data.compares_examples:
        _refuse_shared_files(scored, settings)
        return []
    source = source_of(settings.train_file, settings, "train")
    examples = source.in_part(data.quietly_in(settings.train_file, settings))
    overlap = _overlap(data, examples, scored, settings)
    if len(overlap) == len(examples):
        raise UserError(
            f"{source}: every training example is also in {' or '.join(scored)}, so a score "
            "would only show what the model remembers. Give other examples to score, or hold "
            "some out with --dev_share. To train on them all the same, add --keep_overlap."
        )
    return _left_out("train", overlap)


def unlabelled_examples(data: Data[Any], settings: Settings) -> tuple[Sequence[Any], list[str]]:
    """The examples for teachers to label, and the ids of those left out as being in dev or test."""
    if not settings.unlabelled_file:
        return (), []
    examples = data.examples_in(settings.unlabelled_file, settings)
    overlap = _overlap(data, examples, _scored_splits(settings, held_out=True), settings)
    left_out = _left_out("unlabelled", overlap)
    gone = set(left_out)
    return [each for each in examples if each.id not in gone], left_out


def _scored_splits(settings: Settings, held_out: bool = False) -> list[str]:
    """Those to keep out of training. A dev that is `held_out` shares nothing with the rest."""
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
    data: Data[Any], examples: Sequence[Any], splits: Sequence[str], settings: Settings
) -> list[Any]:
    settings = replace(settings, max_test_examples=None)  # which may change when a run resumes
    with held_warnings():  # they are shown where the windows are made
        scored = [x for s in splits for x in data.examples_of(s, files_of(settings, s), settings)]
    asked = _copies(data, scored)
    return [x for key, alike in _copies(data, examples).items() if key in asked for x in alike]


def _left_out(name: str, overlap: Sequence[Any]) -> list[str]:
    cases = [f"id {each.id}" for each in overlap]
    warn_of(f"{name}: examples left out of training, since they are also in dev or test", cases)
    return [each.id for each in overlap]


def report_repeats(
    data: Data[Any], splits: Mapping[str, Features], settings: Settings
) -> dict[str, dict[str, Any]]:
    """Warn of them, and return each split's counts and ids."""
    # With folds, dev is the training data over again, and no fold is scored on what it learnt.
    copies = {
        split: _copies(data, data.examples_behind(store, split, settings))
        for split, store in splits.items()
        if not (settings.folds and split == "dev")
    }
    reports: dict[str, dict[str, Any]] = {}
    for split in filter(copies.get, copies):
        found = {"conflicting_duplicates": _conflicting(data, copies[split])}
        if split != "train" and "train" in copies:
            found = {**_seen_in_training(copies[split], copies["train"]), **found}
        reports[split] = {kind: len(pairs) for kind, pairs in found.items()}
        for kind, pairs in found.items():
            reports[split][f"{kind}_ids"] = [example.id for example, _ in pairs]
            cases = [f"id {example.id} and id {twin.id}" for example, twin in pairs]
            warn_of(f"{split}: {_WARNINGS[kind]}", cases)
    return reports


def _copies(data: Data[Any], examples: Sequence[Any]) -> Copies:
    copies, folded_once = defaultdict(list), lru_cache(maxsize=None)(normalize_text)
    for each in examples:
        copies[folded_once(each.group), normalize_text(data.asked_beside_group(each))].append(each)
    return copies


def _conflicting(data: Data[Any], copies: Copies) -> list[tuple[Any, Any]]:
    """Each beside the first labelled copy, with which it disagrees."""
    repeated = (alike for alike in copies.values() if len(alike) > 1)
    labelled = (list(filter(data.is_labelled, alike)) for alike in repeated)
    return [(x, alike[0]) for alike in labelled for x in alike[1:] if data.disagree(x, alike[0])]


def _seen_in_training(scored: Copies, train: Copies) -> dict[str, list[tuple[Any, Any]]]:
    """Each beside its twin in training."""
    of_group = {group: alike[0] for (group, _), alike in train.items()}
    seen: dict[str, list[tuple[Any, Any]]] = {"also_in_training": []}
    for (group, asked), alike in scored.items():
        if (group, asked) in train:
            seen["also_in_training"] += [(each, train[group, asked][0]) for each in alike]
        elif group in of_group:
            seen.setdefault("on_a_training_passage", []).extend((x, of_group[group]) for x in alike)
    return seen
