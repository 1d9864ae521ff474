"""The windows of sentences, in which the first token of each word carries a tag."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.files.tfrecords import are_tfrecords
from preprocess.ner.build import build_windows
from preprocess.ner.examples import UNASKED, Asked, Sentence, restored
from preprocess.ner.files import read_sentences
from preprocess.ner.ready import read_ready, ready_windows
from preprocess.ner.tags import UNTAGGED
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import INPUTS, Draw
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built, RaggedStore
from tokenizations.runs import run_bounds
from tokenizations.tokenizer import Tokenizer


class TaggedStore(RaggedStore[Sentence]):
    """Three more arrays have a row for each position at which a word may begin.

    `label_ids` is UNTAGGED where none does, and 0 for a word without a label. `offsets` is the
    word's range in the text. `owned` tells whether the word has its most context in this window.
    """

    per_position = (*INPUTS, "label_ids", "offsets")

    def __init__(self, built: Built) -> None:
        super().__init__(built)
        self._word_counts = np.diff(run_bounds(self.arrays["label_ids"] != UNTAGGED)[self.bounds])
        self.has_labels = self.report["unlabelled"] < self.report["sentences"]

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        label_ids = self.padded("label_ids", windows, length, UNTAGGED)
        begins = np.where(label_ids != UNTAGGED, np.arange(length, dtype=np.int32), 0)
        return {**super().batch(windows, length), "label_ids": label_ids, "word_positions": begins}

    def fields(self, windows: Any, length: int) -> dict[str, np.ndarray]:
        fields = super().batch(windows, length)
        if self.has_labels:
            unlabelled = [self.examples[n].entities is None for n in self.example_index[windows]]
            fields["label_ids"] = self.padded("label_ids", windows, length, UNTAGGED)
            fields["label_ids"][unlabelled] = UNTAGGED
        return {**fields, "offsets": self.padded("offsets", windows, length)}

    def loss_counts(self, windows: np.ndarray) -> Sequence[float]:
        return [int(self._word_counts[windows].sum())]


def build_store(
    sentences: Sequence[Sentence],
    tokenizer: Tokenizer,
    shape: WindowShape,
    labels: Sequence[str] = (),
    training: bool = False,
) -> TaggedStore:
    """Build in memory, without the cache."""
    if sentences[0].ready:
        return TaggedStore(ready_windows(sentences, tokenizer, shape, labels))
    return TaggedStore(build_windows(sentences, tokenizer, shape, labels, training))


def load_store(
    source: DataSource,
    tokenizer: Tokenizer,
    shape: WindowShape,
    labels: Sequence[str],
    asked: Asked = UNASKED,
) -> TaggedStore:
    """Without `labels`, the files bring their own. Ready features need no cache."""
    if are_tfrecords(source.paths):
        ready, names = read_ready(source.paths, labels)
        bare = [sentence.source for sentence in ready if sentence.entities is None]
        if source.training and bare:
            raise UserError(f"{bare[0]}: has no label_ids to train on")
        return build_store(source.chosen(ready), tokenizer, shape, labels or names)

    def build() -> Built:
        sentences = source.chosen(read_sentences(source.paths, source.encoding, asked))
        return build_windows(sentences, tokenizer, shape, labels, source.training)

    key = ["ner", shape.max_seq_length, shape.doc_stride, shape.window_overlap, labels, asked]
    return TaggedStore(cached(source, tokenizer, key, build, restored))
