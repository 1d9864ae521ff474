"""Classification's files as features, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from mrc.settings import Settings
from mrc.tasks.data import Data, warn_of_unknown_tokens
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.classify.examples import Text
from preprocess.classify.files import Columns, read_texts
from preprocess.classify.store import TextStore, build_texts, label_names
from preprocess.files.records import warn_of
from preprocess.windows.cache import Built, cached
from preprocess.windows.dumps import dump_features
from preprocess.windows.features import at_most
from tokenizations.wordpiece import Tokenizer

_COUNTS = {"pairs": "pairs", "unlabelled": "without a label", "empty": "with an empty text"}


@dataclass(frozen=True)
class ClassifyData(Data[TextStore]):
    labels: tuple[str, ...]
    pairs: bool | None

    def examples_in(self, files: Sequence[str], settings: Settings) -> list[Text]:
        return _read(files, settings)

    def windows_of(
        self, examples: Sequence[Text], tokenizer: Tokenizer, settings: Settings
    ) -> TextStore:
        built = build_texts(examples, label_names(examples), tokenizer, settings.max_seq_length)
        store = TextStore(*built, self.labels)
        _warn_of_losses("input", store, settings)
        return store

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TextStore:
        store = _load(files, tokenizer, settings, split, self.labels)
        if self.pairs not in (None, bool(store.report["pairs"])):
            kinds = ("single texts", "pairs")[:: 1 if self.pairs else -1]
            raise UserError(f"{store.files}: holds {kinds[0]}, and the training data {kinds[1]}")
        return store

    def report(self, split: str, store: TextStore, settings: Settings) -> dict[str, Any]:
        golds, unseen = store.golds(), _unseen(store)
        counts = Counter(golds.values())
        report = {
            **store.report,
            "distinct_labels": len(counts),
            "with_unseen_label": len(unseen),
            "labels": list(store.labels),
            "label_counts": [counts[label] for label in store.labels],
            "unseen_labels": sorted(set(unseen.values())),
            "with_unseen_label_ids": list(unseen),
        }
        facts = [f"{len(store):,} examples of {len(counts):,} labels"]
        facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report[kind]]
        log.info(f"{split}: {'; '.join(facts)}")
        _warn_of_losses(split, store, settings)
        return dict(sorted(report.items(), key=lambda item: isinstance(item[1], list)))

    def dump(self, store: TextStore, folder: Path, split: str, dump_format: str) -> Path:
        return dump_features(store, store.ids(), folder / f"{split}.{dump_format}")

    def examples_of(self, store: TextStore) -> list[Text]:
        golds = store.golds()
        return [Text(key, (), golds.get(key), store.files) for key in store.ids()]

    def has_labels(self, examples: Sequence[Text]) -> bool:
        return any(text.label is not None for text in examples)

    def labelled(self, examples: Sequence[Text]) -> list[Text]:
        if not self.has_labels(examples):
            raise no_labels(examples[0].source)
        return [text for text in examples if text.label is not None]


def _read(files: Sequence[str], settings: Settings) -> list[Text]:
    columns = Columns(tuple(settings.text_columns), settings.label_column)
    return read_texts(files, columns, settings.encoding)


def no_labels(files: str) -> UserError:
    return UserError(f"{files}: no example has a label. Name their column with --label_column.")


def _load(
    files: Sequence[str],
    tokenizer: Tokenizer,
    settings: Settings,
    split: str,
    labels: Sequence[str],
) -> TextStore:
    """Without `labels`, those of the files count: all of them, however few examples are used."""
    training, limit, names = split == "train", settings.most_examples(split), ", ".join(files)

    def build() -> Built:
        texts = _read(files, settings)
        own_labels = label_names(texts)
        dropped = [text for text in texts if training and text.label is None]
        if training:
            _check_training_labels(names, own_labels, len(texts))
            warn_of("examples dropped for lack of a label", [text.source for text in dropped])
            texts = [text for text in texts if text.label is not None]
        kept = at_most(limit, texts)
        arrays, about = build_texts(kept, own_labels, tokenizer, settings.max_seq_length)
        about["report"].update(dropped=len(dropped), dropped_ids=[text.id for text in dropped])
        return arrays, {**about, "first_dropped": dropped[0].source if dropped else None}

    columns = [settings.text_columns, settings.label_column]
    key = ["classify", columns, settings.max_seq_length, training, limit, settings.encoding]
    entry = cached(files, tokenizer, key, build, settings.cache_dir)
    if settings.strict and entry.about["first_dropped"]:
        raise UserError(
            f"--strict: {entry.renamed(entry.about['first_dropped'])} has no label. "
            "Mend the data, or leave out --strict."
        )
    return TextStore(entry.arrays, entry.about, labels, names)


def _check_training_labels(files: str, labels: Sequence[str], examples: int) -> None:
    if not labels:
        raise no_labels(files)
    if len(labels) == 1:
        raise UserError(f"{files}: the only label is {labels[0]!r}, so there is nothing to learn")
    if len(labels) > max(examples / 2, 10):
        log.warning(
            f"{files}: {len(labels):,} labels for {examples:,} examples. Is --label_column right? "
            "Each distinct value is a class: there is no regression."
        )


def _unseen(store: TextStore) -> dict[str, str]:
    known = set(store.labels)
    return {key: label for key, label in store.golds().items() if label not in known}


def _warn_of_losses(split: str, store: TextStore, settings: Settings) -> None:
    if store.report["truncated"]:
        log.warning(
            f"{split}: {store.report['truncated']:,} example(s) are cut to --max_seq_length "
            f"{settings.max_seq_length} tokens"
        )
    unseen = Counter(_unseen(store).values())
    warn_of(
        f"{split}: labels unseen in training, whose examples count as wrong",
        [f"{label!r} in {count:,}" for label, count in unseen.most_common()],
    )
    warn_of_unknown_tokens(split, store.report["unknown_token_share"])
