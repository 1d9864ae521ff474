"""Classification's files as features, and what the user should know about them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, Sequence

from evaluate.reading.language import language_of_examples
from mrc.settings import Settings
from mrc.tasks.data import Data, files_of, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.classify.examples import Text
from preprocess.classify.files import Columns, read_texts
from preprocess.classify.labels import no_labels, refuse_doubtful_labels
from preprocess.classify.store import TextStore, build_store, load_store
from preprocess.files.records import warn_of
from preprocess.windows.cache import DataSource
from tokenizations.tokenizer import Tokenizer

_COUNTS = {"pairs": "pairs", "unlabelled": "without a label", "empty": "with an empty text"}


@dataclass(frozen=True)
class ClassifyData(Data[TextStore]):
    labels: tuple[str, ...]
    pairs: bool | None

    def examples_in(self, files: Sequence[str], settings: Settings) -> list[Text]:
        return read_texts(files, _columns(settings), settings.encoding, self.labels)

    def windows_of(
        self, examples: Sequence[Text], tokenizer: Tokenizer, settings: Settings
    ) -> TextStore:
        store = build_store(examples, tokenizer, window_shape(settings), self.labels)
        self._require_like_training("the input", store)
        _warn_of_losses("input", store, settings)
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TextStore:
        shape = window_shape(settings)
        store = load_store(source, tokenizer, shape, _columns(settings), self.labels)
        if settings.strict:
            store.faults.refuse("example")
        self._require_like_training(str(source), store)
        if not settings.labels_as_written:
            refuse_doubtful_labels(str(source), store.golds().values(), store.labels, split)
        return store

    def language_of(self, examples: Sequence[Text]) -> str | None:
        return None if examples[0].ready else language_of_examples(examples)

    def _require_like_training(self, name: str, store: TextStore) -> None:
        if self.pairs not in (None, bool(store.report["pairs"])):
            kinds = ("single texts", "pairs")[:: 1 if self.pairs else -1]
            raise UserError(f"{name}: holds {kinds[0]}, and the training data {kinds[1]}")

    def examples_behind(self, store: TextStore, split: str, settings: Settings) -> list[Text]:
        used = set(store.ids())
        texts = self.quietly_in(files_of(settings, split), settings)
        return [text for text in texts if text.id in used]

    def disagree(self, one: Text, other: Text) -> bool:
        return one.label != other.label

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

    def has_labels(self, examples: Sequence[Text]) -> bool:
        return any(text.label is not None for text in examples)

    def labelled(self, examples: Sequence[Text]) -> list[Text]:
        if not self.has_labels(examples):
            raise no_labels(examples[0].source)
        return [text for text in examples if text.label is not None]


def _columns(settings: Settings) -> Columns:
    return Columns(tuple(settings.text_columns), settings.label_column)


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
