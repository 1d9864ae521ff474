"""Build and store one window for each text or pair, truncated to fit, with its label id."""

from __future__ import annotations

from typing import Iterable, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.classify.examples import Text, check_training_labels, null_labels_among, sort_labels
from preprocess.classify.files import Columns, read_texts
from preprocess.files.records import warn_of
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw, at_most
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import (
    FIRST_TEXT_ROW,
    FeatureData,
    IssueCollector,
    RaggedStore,
    Segments,
    pretokenized_arrays,
    ragged_arrays,
    token_table,
    unknown_share,
)
from tokenizations.ragged import row_splits
from tokenizations.tokenizer import Tokenizer

NO_LABEL = -1  # in label_ids: the example has none, or one that the model lacks


class TextStore(RaggedStore[Text]):
    """One window for each text. `label_ids` index `labels`: a model's, or else the files'."""

    def __init__(self, built: FeatureData, labels: Sequence[str] = ()) -> None:
        super().__init__(built)
        self.labels = tuple(labels or built.labels)
        numbers: dict[str | None, int] = {label: n for n, label in enumerate(self.labels)}
        label_ids = [numbers.get(text.label, NO_LABEL) for text in self.examples]
        self.label_ids = np.array(label_ids, np.int32)

    def golds(self) -> dict[str, str]:
        """Return the label of each labelled example, by id."""
        return {text.id: text.label for text in self.examples if text.label is not None}

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        return {**super().batch(windows, length), "label_ids": self.label_ids[windows]}


def build_store(
    texts: Sequence[Text], tokenizer: Tokenizer, shape: WindowShape, labels: Sequence[str]
) -> TextStore:
    """Build in memory, without the cache."""
    return TextStore(build_windows(texts, tokenizer, shape), labels or label_names(texts))


def load_store(
    source: DataSource,
    tokenizer: Tokenizer,
    shape: WindowShape,
    columns: Columns,
    labels: Sequence[str],
) -> TextStore:
    """Load through the cache. Without `labels`, use all the files', even under a limit."""

    def build() -> FeatureData:
        whole = read_texts(source.paths, columns, source.encoding, labels)
        own_labels, texts = label_names(whole), source.in_part(whole)
        issues = IssueCollector(texts, ["dropped"])
        if source.training:
            check_training_labels(str(source), own_labels, whole)
            issues.note_where("dropped", [text.label is None for text in texts], "has no label")
            unlabelled = [text.source for text in texts if text.label is None]
            warn_of("examples dropped for lack of a label", unlabelled)
            texts = [text for text in texts if text.label is not None]
            if not texts:
                raise UserError(f"{source}: every example with a label is held out")
        kept = at_most(source.limit, texts)
        built = build_windows(kept, tokenizer, shape)
        report = {**built.report, **issues.counts(), **issues.ids()}
        # Scoring needs no text, and its messages name whole files.
        files = str(source)
        golds = [Text(text.id, (), text.label, files) for text in kept]
        return FeatureData(built.arrays, report, lambda: golds, issues.faults(), own_labels)

    key = ["classify", columns, shape.max_seq_length, null_labels_among(labels) if labels else None]
    return TextStore(cached(source, tokenizer, key, build, Text), labels)


def label_names(texts: Iterable[Text]) -> list[str]:
    return sort_labels(text.label for text in texts if text.label is not None)


def build_windows(texts: Sequence[Text], tokenizer: Tokenizer, shape: WindowShape) -> FeatureData:
    issues = IssueCollector(texts, ("truncated", "empty"))
    windows = [text.pretokenized for text in texts if text.pretokenized]
    if windows:
        arrays = pretokenized_arrays(windows, tokenizer, shape)
    else:
        arrays = _tokenise(texts, tokenizer, shape, issues)
    last_positions = row_splits(arrays["lengths"])[1:] - 1
    # Pretokenized features have no parts, and not every template gives a second part segment ids.
    is_pair = (
        arrays["segment_ids"][last_positions] if windows else [len(t.parts) > 1 for t in texts]
    )
    report = {
        "examples": len(texts),
        "pairs": int(np.count_nonzero(is_pair)),
        "unlabelled": sum(text.label is None for text in texts),
        **issues.counts(),
        "unknown_token_share": unknown_share(arrays["input_ids"], tokenizer),
        **issues.ids(),
    }
    return FeatureData(arrays, report, lambda: texts)


def _tokenise(
    texts: Sequence[Text], tokenizer: Tokenizer, shape: WindowShape, issues: IssueCollector
) -> dict[str, np.ndarray]:
    parts = len(texts[0].parts)
    room = shape.room(tokenizer.template, segments=parts)
    tokens = tokenizer.encode(part for text in texts for part in text.parts)
    whole = np.diff(tokens.bounds).reshape(-1, parts)
    kept = longest_first(whole, room)
    issues.note_where("truncated", (kept < whole).any(axis=1))
    issues.note_where("empty", (whole == 0).any(axis=1))
    firsts = FIRST_TEXT_ROW + tokens.bounds[:-1].reshape(-1, parts)
    segments = Segments(tokenizer.template, list(firsts.T), list(kept.T))
    table = token_table(tokens.ids, tokenizer.template)
    return ragged_arrays(segments, table, np.arange(len(texts)))[0]


def longest_first(lengths: np.ndarray, room: int) -> np.ndarray:
    """Truncate lengths [n, parts] as transformers' longest_first strategy does."""
    if lengths.shape[1] == 1:
        return np.minimum(lengths, room)
    short = np.minimum(lengths.min(axis=1), room // 2)
    long = np.minimum(lengths.max(axis=1), room - short)
    kept = np.stack([short, long], axis=1)
    return np.where(lengths[:, :1] > lengths[:, 1:], kept[:, ::-1], kept)
