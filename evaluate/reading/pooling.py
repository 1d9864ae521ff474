"""Widen spans to whole words, add up those with the same text, and score them by their window."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from itertools import islice
from typing import Iterable, Sequence

from evaluate.reading.edges import corrected_edges
from evaluate.reading.search import ranked_spans
from evaluate.reading.spans import Found, Reading, Span, further_spans
from tokenizations.words import word_ranges


class Words:
    """The words of some passages that are laid end to end."""

    def __init__(self, passages: Sequence[str]) -> None:
        self._text = "".join(passages)
        self._starts: list[int] = []
        self._ends: list[int] = []
        shift = 0
        for passage in passages:
            for start, end in word_ranges(passage):
                self._starts.append(shift + start)
                self._ends.append(shift + end)
            shift += len(passage)

    def widened(self, span: Span) -> Span:
        """Take in the whole of each word that the span touches."""
        first, stop = bisect_right(self._ends, span.start), bisect_left(self._starts, span.end)
        if first >= stop:  # no answer, yes or no
            return span
        start, end = self._starts[first], self._ends[stop - 1]
        return span._replace(text=self._text[start:end], start=start, end=end)


def pooled(ranked: Iterable[Span], words: Words | None) -> list[Span]:
    """Widen the spans to any `words`. Those with the same text add up, at the likeliest's place."""
    by_text: dict[tuple[str, bool], Span] = {}
    for span in map(words.widened, ranked) if words else ranked:
        key = span.text.lower(), span.start < span.end  # a passage's "no" is not the verdict NO
        first = by_text.get(key, span._replace(probability=0.0))
        by_text[key] = first._replace(probability=first.probability + span.probability)
    return _by_probability(by_text.values())


def spans_by_window(
    reading: Reading,
    top_k: int,
    max_ans_length: int,
    *,
    unanswerable: bool,
    whole_words: bool,
    overlap: bool,
) -> list[Span]:
    """Rank one passage's spans as transformers' pipeline does, from log-probabilities.

    A span's probability is that of its start times that of its end, within its window. A text
    counts in the window where it is likeliest, so that no score passes 1.
    """
    context, words = reading.context, Words([reading.context]) if whole_words else None
    count = 2 * top_k + 10 if whole_words else top_k  # the scores depend on how many add up
    spans = []
    for window in reading.windows:
        best = islice(ranked_spans([window], max_ans_length, count), count)
        found = (_with_probability(Found(context[a:b], a, b, score)) for a, b, score in best)
        spans += pooled((span for span in found if span.text.strip()), words)
    ranked = _distinct(_corrected(span, context) for span in _by_probability(spans))
    if not overlap or not ranked:
        listed = [Found(*span[:4]) for span in ranked]
        further = further_spans(reading, listed, count, max_ans_length)
        ranked = _distinct([*ranked, *pooled(map(_with_probability, further), words)])
    if unanswerable or not ranked:
        null_score = min((float(window.logits[0].sum()) for window in reading.windows), default=0.0)
        ranked.append(_with_probability(Found("", 0, 0, null_score)))
    return _by_probability(ranked)


def _with_probability(found: Found) -> Span:
    return Span(*found, math.exp(found.score))


def _corrected(span: Span, context: str) -> Span:
    start, end = corrected_edges(context, span.start, span.end)
    return span._replace(text=context[start:end], start=start, end=end)


def _distinct(ranked: Iterable[Span]) -> list[Span]:
    first: dict[str, Span] = {}
    for span in ranked:
        first.setdefault(span.text.lower(), span)
    return list(first.values())


def _by_probability(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: -span.probability)
