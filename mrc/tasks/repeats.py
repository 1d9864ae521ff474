"""Examples that occur twice: in training and where they are scored, or with different labels."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Any, Dict, List, Mapping, Sequence, Tuple

from mrc.settings import Settings
from mrc.tasks.data import Data
from preprocess.files.records import warn_of
from preprocess.windows.features import Features
from preprocess.windows.parts import folded

Copies = Dict[Tuple[str, str], List[Any]]  # examples, by their group and what else they ask

_WARNINGS = {
    "also_in_training": "examples that are also in training, which makes the score too high",
    "on_a_training_passage": "other questions on a passage of training, which may raise the score",
    "conflicting_duplicates": "examples that repeat another with a different label",
}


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
    copies, folded_once = defaultdict(list), lru_cache(maxsize=None)(folded)
    for each in examples:
        copies[folded_once(each.group), folded(data.asked_beside_group(each))].append(each)
    return copies


def _conflicting(data: Data[Any], copies: Copies) -> list[tuple[Any, Any]]:
    """Each beside the first labelled copy, with which it disagrees."""
    repeated = (alike for alike in copies.values() if len(alike) > 1)
    labelled = ([each for each in alike if data.has_labels([each])] for alike in repeated)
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
