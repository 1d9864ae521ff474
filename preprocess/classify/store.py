"""The windows of texts, each with the number of its label."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.classify.build import build_windows, label_names
from preprocess.classify.examples import Text
from preprocess.classify.files import Columns, read_texts
from preprocess.classify.labels import check_training_labels, marks_among
from preprocess.files.records import warn_of
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw, at_most
from preprocess.windows.findings import Findings
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built, RaggedStore
from tokenizations.tokenizer import Tokenizer

NO_LABEL = -1  # in label_ids: the example has none, or one that the model lacks


class TextStore(RaggedStore[Text]):
    """`label_ids` index `labels`: a model's, or else the files'."""

    def __init__(self, built: Built, labels: Sequence[str] = ()) -> None:
        super().__init__(built)
        self.labels = tuple(labels or built.labels)
        numbers: dict[str | None, int] = {label: n for n, label in enumerate(self.labels)}
        label_ids = [numbers.get(text.label, NO_LABEL) for text in self.examples]
        self.label_ids = np.array(label_ids, np.int32)

    def golds(self) -> dict[str, str]:
        """The label of each example that has one, by id."""
        return {text.id: text.label for text in self.examples if text.label is not None}

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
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
    """Without `labels`, those of the files count: all of them, however few examples are used."""

    def build() -> Built:
        whole = read_texts(source.paths, columns, source.encoding, labels)
        own_labels, texts = label_names(whole), source.in_part(whole)
        findings = Findings(texts, ["dropped"])
        if source.training:
            check_training_labels(str(source), own_labels, whole)
            findings.note_where("dropped", [text.label is None for text in texts], "has no label")
            unlabelled = [text.source for text in texts if text.label is None]
            warn_of("examples dropped for lack of a label", unlabelled)
            texts = [text for text in texts if text.label is not None]
            if not texts:
                raise UserError(f"{source}: every example with a label is held out")
        kept = at_most(source.limit, texts)
        built = build_windows(kept, tokenizer, shape)
        report = {**built.report, **findings.counts(), **findings.ids()}
        # Scoring needs no text, and its messages name whole files.
        files = str(source)
        golds = [Text(text.id, (), text.label, files) for text in kept]
        return Built(built.arrays, report, lambda: golds, findings.faults(), own_labels)

    key = ["classify", columns, shape.max_seq_length, marks_among(labels) if labels else None]
    return TextStore(cached(source, tokenizer, key, build, Text), labels)
