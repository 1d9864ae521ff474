"""From the tag logits of a question's windows to the spans of its passage."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np

from evaluate.labels import softmax
from preprocess.ner.examples import Entity
from preprocess.spans.store import FIRST, INNER, OUTSIDE, TAGS, SpansStore


class Words(NamedTuple):
    """The words of one question's passage."""

    logits: np.ndarray  # [words, 3], in the order of `TAGS`
    ranges: np.ndarray  # [words, 2]
    rows: np.ndarray  # [words]: of their first tokens, in the token table

    def runs(self, threshold: float) -> np.ndarray:
        """Return [spans, 2]: the first and last word of each. O must lead by `threshold` to win."""
        logits = self.logits
        inside = logits[:, OUTSIDE] - np.maximum(logits[:, FIRST], logits[:, INNER]) < threshold
        continues = inside & np.r_[False, inside][:-1] & (logits[:, INNER] > logits[:, FIRST])
        is_first, is_last = inside & ~continues, inside & ~np.r_[continues, False][1:]
        return np.column_stack([np.flatnonzero(is_first), np.flatnonzero(is_last)])

    def places(self, runs: np.ndarray) -> list[tuple[int, int]]:
        """Return each run's range of characters."""
        return list(zip(self.ranges[runs[:, 0], 0].tolist(), self.ranges[runs[:, 1], 1].tolist()))

    def spans(self, threshold: float) -> dict[Entity, float]:
        """Find the spans, each with the probability of its least likely tag, at threshold 0."""
        runs, shares = self.runs(threshold), softmax(self.logits)[:, [FIRST, INNER]].max(axis=1)
        return {
            Entity(start, end, ""): float(shares[first : last + 1].min())
            for (first, last), (start, end) in zip(runs, self.places(runs))
        }


def words_of_questions(
    store: SpansStore, outputs: Sequence[np.ndarray], labels: Sequence[str]
) -> Iterator[Words]:
    """Take each word from the window where it has most context, so a span may cross windows.

    An output is [L, 3], and `labels` names its columns.
    """
    columns = [labels.index(tag) for tag in TAGS]
    shifts = store.arrays["passage_rows"] - store.passage_begin  # from positions to rows
    bounds = np.searchsorted(store.example_index, np.arange(len(store.examples) + 1)).tolist()
    for first, end in zip(bounds, bounds[1:]):
        top = row = store.arrays["passage_rows"][first]
        parts = []
        for window in range(first, end):
            parts.append(outputs[window][row - shifts[window] : store.owned_end[window]])
            row += len(parts[-1])
        rows = np.arange(top, row)
        is_word = store.begins_word(rows)
        logits = np.concatenate(parts)[is_word][:, columns]
        yield Words(logits, store.arrays["word_ranges"][rows[is_word]], rows[is_word])
