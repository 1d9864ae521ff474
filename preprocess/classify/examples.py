"""Texts to classify, and the checks on their labels."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from typing import Iterable, NamedTuple, Sequence

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files import limits
from preprocess.files.records import warn_of
from preprocess.files.tfrecords import PretokenizedWindow

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
# What data sets write for "no label". Among names, the words could be classes.
_NEGATIVE_MARK = re.compile(r"-(?:1|100)(?:\.0+)?")
_SIGNS = ("-", "nan", "<na>", "#n/a")
_WORDS = ("?", "n/a", "na", "none", "null", "unknown", "unlabeled", "unlabelled")
# Between digits, a mark is part of the name: 1.5 is not 15.
_NO_PART_OF_A_NAME = re.compile(r"""(?!(?<=\d).\d)(?:[\s_.,;:!'"。、]|(?<=\w)-(?=\w))""")


class Text(NamedTuple):
    id: str  # its own, or else its number from 0, counted through the files
    parts: tuple[str, ...]  # one text or two; none for pretokenized features
    label: str | None = None
    source: str = ""
    pretokenized: PretokenizedWindow | None = None

    @property
    def group(self) -> str:
        """The key by which copies of one example are held out together."""
        return (
            str(self.pretokenized.input_ids.tolist())
            if self.pretokenized
            else " \0 ".join(self.parts)
        )


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Sort the distinct labels, whole numbers by value, so that label "10" has index 10."""
    return sorted(set(labels), key=lambda x: (0, len(x), x) if x.isdecimal() else (1, 0, x))


def null_labels_among(labels: Iterable[str]) -> list[str]:
    """List the labels that could stand for "no label", such as -1 or N/A."""
    spelled = (*_SIGNS, *_WORDS)
    return sorted(x for x in labels if x.lower() in spelled or _NEGATIVE_MARK.fullmatch(x))


def without_null_labels(texts: list[Text], known: Sequence[str]) -> list[Text]:
    """Remove the labels that stand for "no label", unless they are `known` to the model."""
    labels = {text.label for text in texts if text.label is not None}
    marks = set(null_labels_among(labels))
    others = set(known or labels).difference(marks)
    marks = {mark for mark in marks.difference(known) if not _is_class(mark, others, bool(known))}
    marked = [f"{text.label!r} at {text.source}" for text in texts if text.label in marks]
    warn_of("examples taken as unlabelled, since their label is a mark for none", marked)
    return [text._replace(label=None) if text.label in marks else text for text in texts]


def _is_class(mark: str, others: set[str], has_model: bool) -> bool:
    numbers = {float(label) for label in others if _NUMBER.fullmatch(label)}
    if mark.lower() in _WORDS or mark == "nan":  # which is also the code of Min Nan
        return not others or not all(map(_NUMBER.fullmatch, others))
    if has_model:
        return False
    if not _NEGATIVE_MARK.fullmatch(mark):
        return mark == "-" and "+" in others
    return bool(numbers) and (min(numbers) < 0 or (float(mark) == -1 and numbers <= {0, 1}))


def no_labels(files: str) -> UserError:
    return UserError(
        f"{files}: no example has a label in the columns that were looked at. Name the right one "
        "with --label_column."
    )


def check_training_labels(files: str, labels: Sequence[str], texts: Sequence[Text]) -> None:
    if not labels:
        raise no_labels(files)
    if len(labels) == 1:
        raise UserError(f"{files}: the only label is {labels[0]!r}, so there is nothing to learn")
    examples = sum(text.label is not None for text in texts)
    counts = f"{files}: {len(labels):,} labels for {examples:,} examples"
    if len(labels) > limits.MAX_LABELS:
        raise UserError(
            f"{counts}, and the limit is {limits.MAX_LABELS:,} labels. Is --label_column right?"
        )
    if len(labels) == examples > 2:
        log.warning(f"{counts}: each has a label of its own. Is --label_column right?")
    elif len(labels) > max(examples / 2, 10):
        log.warning(
            f"{counts}. Is --label_column right? "
            "Each distinct value is a class: there is no regression."
        )


def refuse_suspicious_labels(
    files: str, own: Iterable[str], classes: Sequence[str], split: str
) -> None:
    """Refuse labels that look like scores or misspellings. `own` are the split's."""
    advice = "To train on each value as a class of its own, add --labels_as_written."
    if split == "train" and _are_scores(classes):
        raise UserError(
            f"{files}: the labels look like scores, such as {classes[-1]}, and regression is not "
            f"supported. Round them to a few classes, or name another --label_column. {advice}"
        )
    duplicates = _near_duplicates([*classes, *sorted(set(own).difference(classes))])
    if duplicates:
        more = f", and {len(duplicates) - 3:,} more" if len(duplicates) > 3 else ""
        raise UserError(
            f"{files}: labels are spelled almost alike: {'; '.join(duplicates[:3])}{more}. "
            f"Spell each class one way. {advice}"
        )


def _are_scores(labels: Sequence[str]) -> bool:
    spellings = [label.replace(",", ".") for label in labels]
    if len(labels) < 3 or not all(map(_NUMBER.fullmatch, spellings)):
        return False
    return not all(float(spelling).is_integer() for spelling in spellings)


def _near_duplicates(labels: Iterable[str]) -> list[str]:
    alike: dict[float | str, list[str]] = defaultdict(list)
    for label in labels:
        plain = unicodedata.normalize("NFKC", label).casefold()
        key = float(plain) if _NUMBER.fullmatch(plain) else _NO_PART_OF_A_NAME.sub("", plain)
        alike[key].append(label)
    return [" and ".join(map(repr, group)) for group in alike.values() if len(group) > 1]
