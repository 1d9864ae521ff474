"""The windows of sentences, in which the first token of each word carries a tag."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import warn_once
from preprocess.files.opening import open_data
from preprocess.files.tfrecords import PretokenizedWindow, are_tfrecords, read_tfrecords
from preprocess.ner.build import build_windows, continuation_ids, summary
from preprocess.ner.examples import (
    DETECTED_COLUMNS,
    Sentence,
    TagColumns,
    entities_of,
    from_cached_fields,
)
from preprocess.ner.files import read_sentences
from preprocess.ner.tags import FILLERS, OUTSIDE, UNTAGGED
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import INPUTS, Draw
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import FeatureData, RaggedStore, pretokenized_arrays
from tokenizations.ragged import ragged_range, row_splits
from tokenizations.tokenizer import Tokenizer

_MOST_UNNAMED_LABELS = 10_000


class TaggedStore(RaggedStore[Sentence]):
    """Tagged windows. Three more arrays have a row for each position.

    `label_ids` is UNTAGGED where none does, and 0 for a word without a label. `offsets` is the
    word's range in the text. `owned` tells whether the word has its most context in this window.
    """

    per_position = (*INPUTS, "label_ids", "offsets")

    def __init__(self, built: FeatureData) -> None:
        super().__init__(built)
        self._word_counts = np.diff(row_splits(self.arrays["label_ids"] != UNTAGGED)[self.bounds])
        self.has_labels = self.report["unlabelled"] < self.report["sentences"]

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        label_ids = self.padded("label_ids", windows, length, UNTAGGED)
        begins = np.where(label_ids != UNTAGGED, np.arange(length, dtype=np.int32), 0)
        return {**super().batch(windows, length), "label_ids": label_ids, "word_positions": begins}

    def fields(self, windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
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
    if sentences[0].pretokenized:
        return TaggedStore(pretokenized_windows(sentences, tokenizer, shape, labels))
    return TaggedStore(build_windows(sentences, tokenizer, shape, labels, training))


def load_store(
    source: DataSource,
    tokenizer: Tokenizer,
    shape: WindowShape,
    labels: Sequence[str],
    asked: TagColumns = DETECTED_COLUMNS,
) -> TaggedStore:
    """Load through the cache, unless pretokenized. `labels` default to the files'."""
    if are_tfrecords(source.paths):
        sentences, names = read_pretokenized(source.paths, labels)
        bare = [sentence.source for sentence in sentences if sentence.entities is None]
        if source.training and bare:
            raise UserError(f"{bare[0]}: has no label_ids to train on")
        return build_store(source.chosen(sentences), tokenizer, shape, labels or names)

    def build() -> FeatureData:
        sentences = source.chosen(read_sentences(source.paths, source.encoding, asked))
        return build_windows(sentences, tokenizer, shape, labels, source.training)

    key = ["ner", shape.max_seq_length, shape.doc_stride, shape.window_overlap, labels, asked]
    return TaggedStore(cached(source, tokenizer, key, build, from_cached_fields))


def read_pretokenized(
    paths: Sequence[PathLike], known: Sequence[str] = ()
) -> tuple[list[Sentence], Sequence[str]]:
    """Read TFRecord features and their label names, which default to `known`.

    They have no text, so their entities are ranges of positions.
    """
    windows = read_tfrecords(paths, per_position=True)
    names = _label_names(labels_file(paths[0]), windows, known)
    return [_sentence(window, names) for window in windows], names


def labels_file(beside: PathLike) -> Path:
    return Path(beside).with_name("labels.txt")


def pretokenized_windows(
    sentences: Sequence[Sentence], tokenizer: Tokenizer, shape: WindowShape, labels: Sequence[str]
) -> FeatureData:
    windows = [sentence.pretokenized for sentence in sentences if sentence.pretokenized]
    arrays = pretokenized_arrays(windows, tokenizer, shape)
    numbers = {label: number for number, label in enumerate(labels)}
    continues, rows = continuation_ids(tokenizer), []
    for sentence, window in zip(sentences, windows):
        row = np.full(len(window.input_ids), UNTAGGED, np.int32)
        if sentence.words is None:
            row[1:-1][~continues[window.input_ids[1:-1]]] = 0
        else:
            row[[start for start, _ in sentence.words]] = [numbers.get(t, 0) for t in sentence.tags]
        rows.append(row)
    label_ids = np.concatenate(rows)
    offsets = ragged_range(arrays["lengths"])[:, None] + np.array([0, 1])
    arrays.update(label_ids=label_ids, offsets=offsets, owned=label_ids != UNTAGGED)
    return FeatureData(
        arrays, summary(sentences, arrays, tokenizer), lambda: sentences, labels=labels
    )


def _label_names(
    path: Path, windows: Sequence[PretokenizedWindow], known: Sequence[str]
) -> Sequence[str]:
    tops = [(int(w.label_ids.max()), w.source) for w in windows if w.label_ids is not None]
    highest, source = max(tops, default=(-1, ""), key=lambda top: top[0])
    if path.exists():
        names = _read_names(path)
        if highest >= len(names):
            raise UserError(
                f"{source}: has the label {highest}, and {path} names only {len(names)}"
            )
        return names
    if highest < len(known):
        return known
    if highest >= _MOST_UNNAMED_LABELS:
        raise UserError(f"{source}: has the label {highest}. Number the labels from 0.")
    warn_once(
        f"{path} is not there to name the labels, one a line. So 0 is read as O, and each run of "
        "another number as an entity: such scores are not those of B- and I- tags."
    )
    names = list(known or [OUTSIDE])
    return [*names, *map(str, range(len(names), highest + 1))]


def _read_names(path: Path) -> list[str]:
    with open_data(path) as file:
        names = [line.strip() for line in file.text().read().rstrip().split("\n")]
    for number, label in enumerate(names):
        if not label or label in names[:number]:
            raise UserError(f"{file.name}, line {number + 1}: each label needs a name of its own")
    return names


def _sentence(window: PretokenizedWindow, names: Sequence[str]) -> Sentence:
    if window.label_ids is None:
        return Sentence(window.id, "", None, window.source, pretokenized=window)
    inner = enumerate(window.label_ids[1:-1].tolist(), 1)  # between the special tokens
    tagged = {at: names[label] for at, label in inner if label >= 0 and names[label] not in FILLERS}
    words, tags = [(at, at + 1) for at in tagged], list(tagged.values())
    return Sentence(window.id, "", entities_of(tags, words), window.source, words, tags, "", window)
