"""Classification's files as features, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from typing import Any, Sequence

from mrc.settings import Settings
from mrc.tasks.task import warn_of_unknown_tokens
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.classify.examples import Text
from preprocess.classify.files import Columns, read_texts
from preprocess.classify.store import TextStore, build_texts, label_names
from preprocess.files.records import warn_of
from preprocess.windows.cache import Built, cached
from preprocess.windows.features import at_most
from tokenizations.wordpiece import Tokenizer

_COUNTS = {"pairs": "pairs", "unlabelled": "without a label", "empty": "with an empty text"}


def read(files: Sequence[str], settings: Settings) -> list[Text]:
    columns = Columns(tuple(settings.text_columns), settings.label_column)
    return read_texts(files, columns, settings.encoding)


def no_labels(files: str) -> UserError:
    return UserError(f"{files}: no example has a label. Name their column with --label_column.")


def load(
    files: Sequence[str],
    tokenizer: Tokenizer,
    settings: Settings,
    split: str,
    labels: Sequence[str],
) -> TextStore:
    """Without `labels`, those of the files count: all of them, however few examples are used."""
    training, limit, names = split == "train", settings.most_examples(split), ", ".join(files)

    def build() -> Built:
        texts = read(files, settings)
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


def in_memory(
    texts: Sequence[Text], tokenizer: Tokenizer, settings: Settings, labels: Sequence[str]
) -> TextStore:
    built = build_texts(texts, label_names(texts), tokenizer, settings.max_seq_length)
    store = TextStore(*built, labels)
    _warn_of_losses("input", store, settings)
    return store


def data_report(split: str, store: TextStore, settings: Settings) -> dict[str, Any]:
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
