"""Turn start and end logits into ranked answers, and average the answers of an ensemble."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np

from evaluate.reading.edges import corrected_edges
from evaluate.reading.search import Window, ranked_spans, windows_outside
from mrc_base.errors import UserError
from preprocess.reading.examples import VERDICTS
from preprocess.reading.store import WindowStore

# The softmax is over this many of the best answers, however many are listed. The temperatures
# that are stored with models were fitted to this number.
CANDIDATES = 20
_HUGE = 1e9  # stands in for infinity, so that every score can be ranked and written as JSON
_WINDOWS_AT_ONCE = 32  # in a passage that repeats itself, the search goes through most spans


class Found(NamedTuple):
    """A span, with `context[start:end] == text`. At 0, 0 it is "" for no answer, YES or NO."""

    text: str
    start: int
    end: int
    score: float


class Span(NamedTuple):
    """An entry of an n-best list: a `Found` span with its probability."""

    text: str
    start: int
    end: int
    score: float
    probability: float


SpanT = TypeVar("SpanT", Found, Span)


class Reading(NamedTuple):
    """One question's passage, and the model's outputs for each of its windows."""

    id: str
    context: str
    windows: list[Window]
    passage_starts: Sequence[int] = (0,)  # if `context` is several passages, end to end


@dataclass
class Decoded:
    """The best spans of a set of questions, by id, before any threshold or temperature.

    The two kinds of scores are there only if questions may be unanswerable. A no-answer score
    is the null score less the best answer's. Without `overlap`, a list goes on until `n_best` of
    its spans do not overlap. It keeps the others too, since the probabilities depend on them.
    """

    n_best: int = 1
    found: dict[str, list[Found]] = field(default_factory=dict)
    null_scores: dict[str, float] = field(default_factory=dict)
    best_texts: dict[str, str] = field(default_factory=dict)
    no_answer_scores: dict[str, float] = field(default_factory=dict)
    overlap: bool = True

    def answers(self, threshold: float = 0.0) -> dict[str, str]:
        """Return each question's best text, or "" if its no-answer score is above `threshold`."""
        abstained = {key: "" for key, score in self.no_answer_scores.items() if score > threshold}
        return {**self.best_texts, **abstained}

    def ranked(self, key: str, threshold: float = 0.0) -> list[Found]:
        """List a question's candidates, and more if `n_best` asks for more.

        The prediction comes first: the threshold is subtracted from the empty answer's score.
        """
        found = self.found[key]
        if key not in self.null_scores:
            return found
        empty = Found("", 0, 0, self.null_scores[key] - threshold)
        ahead = max(1, sum(span.score >= empty.score for span in found))
        # Decided as `answers` does: at a threshold that equals some score, rounding matters.
        place = 0 if self.no_answer_scores[key] > threshold else ahead
        ranked = [*found[:place], empty, *found[place:]]
        return ranked[: max(self.n_best, CANDIDATES)] if self.overlap else ranked

    def nbest(self, threshold: float = 0.0, temperature: float = 1.0) -> dict[str, list[Span]]:
        lists = self.candidates({"no_answer_threshold": threshold, "temperature": temperature})
        return {key: top(spans, self.n_best, self.overlap) for key, spans in lists.items()}

    def candidates(self, calibration: Mapping[str, float]) -> dict[str, list[Span]]:
        """Return each question's `ranked` list with its probabilities, for `average_spans`."""
        threshold, temperature = (
            calibration.get("no_answer_threshold", 0.0),
            calibration.get("temperature", 1.0),
        )
        return {
            key: _with_probabilities(self.ranked(key, threshold), temperature) for key in self.found
        }


def nbest_json(nbest: Mapping[str, Sequence[Span]]) -> dict[str, list[dict[str, object]]]:
    return {key: [span._asdict() for span in spans] for key, spans in nbest.items()}


def decode(
    store: WindowStore,
    logits: Sequence[np.ndarray],
    *,
    n_best: int,
    max_ans_length: int,
    unanswerable: bool,
    verdicts: Sequence[np.ndarray] = (),
    overlap: bool = True,
) -> Decoded:
    """Answer every question in `store`, given what `readings_of` takes."""
    if len(logits) != len(store):
        raise ValueError(f"got logits for {len(logits)} windows, and the store has {len(store)}")
    return decode_readings(
        readings_of(store, logits, verdicts),
        n_best=n_best,
        max_ans_length=max_ans_length,
        unanswerable=unanswerable,
        overlap=overlap,
    )


def decode_readings(
    readings: Iterable[Reading],
    *,
    n_best: int,
    max_ans_length: int,
    unanswerable: bool,
    overlap: bool = True,
) -> Decoded:
    """Answer one question at a time, so that the working memory is that of one passage."""
    if min(n_best, max_ans_length) < 1:
        raise UserError(
            f"n_best and max_ans_length must be at least 1, not {n_best} and {max_ans_length}"
        )
    decoded, count = Decoded(n_best, overlap=overlap), max(n_best, CANDIDATES)
    for reading in readings:
        key, windows = reading.id, reading.windows
        if not all(np.isfinite(w.logits).all() and np.isfinite(w.verdicts).all() for w in windows):
            raise UserError(
                f"the logits of question {key!r} hold NaN or infinity. The model has diverged, "
                "or overflows at this precision."
            )
        spans = _distinct_spans(reading, count, max_ans_length)
        found = _best_of([*spans, *_verdicts(windows)], count)
        if not overlap:
            found += further_spans(reading, found, n_best, max_ans_length)
        null_score = _null_score(windows)
        if unanswerable:
            decoded.null_scores[key] = null_score
            decoded.no_answer_scores[key] = null_score - found[0].score if found else _HUGE
        elif not found:
            found = [Found("", 0, 0, null_score)]
        decoded.found[key] = found
        decoded.best_texts[key] = found[0].text if found else ""
    return decoded


def readings_of(
    store: WindowStore, logits: Sequence[np.ndarray], verdicts: Sequence[np.ndarray] = ()
) -> Iterator[Reading]:
    """Group each window's padded [length, 2] logits, and any of yes and no, by question."""
    bounds = np.searchsorted(store.example_index, np.arange(len(store.examples) + 1)).tolist()
    for question, first, stop in zip(store.examples, bounds, bounds[1:]):
        windows = [_window(store, index, logits[index]) for index in range(first, stop)]
        if verdicts:
            windows = [w._replace(verdicts=v) for w, v in zip(windows, verdicts[first:stop])]
        yield Reading(question.id, question.context, windows)


def _window(store: WindowStore, index: int, logits: np.ndarray) -> Window:
    length = int(store.lengths[index])
    owned = range(store.owned_begin[index], store.owned_end[index])
    positions = np.arange(owned.start, store.passage_end[index])
    offsets = store.char_ranges(np.full_like(positions, index), positions)
    return Window(logits[:length], owned, offsets)


def _verdicts(windows: list[Window]) -> Iterator[Found]:
    """Yield yes and no for each window with text. Like a span, each counts at its highest."""
    for window in windows:
        if window.owned:
            for verdict, score in zip(VERDICTS, window.verdicts.tolist()):
                yield Found(verdict.text, 0, 0, score)


def _null_score(windows: list[Window]) -> float:
    """Take the lowest over the windows, since most windows lack the answer even if it exists."""
    return min((sum(window.logits[0].tolist()) for window in windows), default=0.0)


def _distinct_spans(reading: Reading, n_best: int, max_ans_length: int) -> list[Found]:
    """Find the `n_best` best texts, each at the place where it scores highest."""
    _, context, windows, starts = reading
    passages = [context[start:end] for start, end in zip(starts, [*starts[1:], len(context)])]
    best: list[Found] = []
    for first in range(0, len(windows), _WINDOWS_AT_ONCE):
        part = windows[first : first + _WINDOWS_AT_ONCE]
        to_beat = best[-1].score if len(best) == n_best else -math.inf
        found: dict[str, Found] = {}
        for start, end, score in ranked_spans(part, max_ans_length, expected=2 * n_best):
            if score <= to_beat:
                break
            number = bisect_right(starts, start) - 1
            passage, shift = passages[number], starts[number]
            start, end = corrected_edges(passage, start - shift, end - shift)
            text = passage[start:end]
            if text and text not in found:
                found[text] = Found(text, start + shift, end + shift, score)
                if len(found) == n_best:
                    break
        best = _best_of([*best, *found.values()], n_best) if best else list(found.values())
    return best


def further_spans(
    reading: Reading, listed: Sequence[Found], count: int, max_ans_length: int
) -> list[Found]:
    """Find the next best spans, until `count` of these and of the `listed` do not overlap.

    Hundreds of spans may overlap a good one, so only the text between those chosen is searched.
    """
    chosen, texts = top(listed, count, overlap=False), {span.text for span in listed}
    further: list[Found] = []
    while len(chosen) < count:
        rest = windows_outside(reading.windows, [(span.start, span.end) for span in chosen])
        found = _distinct_spans(reading._replace(windows=rest), len(texts) + 1, max_ans_length)
        new = [span for span in found if span.text not in texts]
        added = top([*chosen, *new], count, overlap=False)[len(chosen) :]
        if not added:
            break
        chosen += added
        further += added
        texts.update(span.text for span in added)
    return sorted(further, key=lambda span: -span.score)


def top(ranked: Sequence[SpanT], count: int, overlap: bool = True) -> list[SpanT]:
    """Keep the first `count`. Without `overlap`, skip those that share text with one kept."""
    if overlap:
        return list(ranked[:count])
    kept: list[SpanT] = []
    for span in ranked:
        if len(kept) == count:
            break
        if not any(span.start < other.end and other.start < span.end for other in kept):
            kept.append(span)
    return kept


def _best_of(spans: list[Found], n_best: int) -> list[Found]:
    """Keep the best spans, with each text once. Of equal scores, the one listed first wins."""
    distinct: dict[str, Found] = {}
    for span in sorted(spans, key=lambda span: -span.score):
        distinct.setdefault(span.text, span)
    return list(distinct.values())[:n_best]


def _with_probabilities(ranked: list[Found], temperature: float) -> list[Span]:
    highest = max(span.score for span in ranked)
    weights = [math.exp((span.score - highest) / temperature) for span in ranked[:CANDIDATES]]
    weights += [0.0] * (len(ranked) - len(weights))
    total = sum(weights)
    return [Span(*span, weight / total) for span, weight in zip(ranked, weights)]


def average_spans(
    models: Sequence[Mapping[str, list[Span]]], n_best: int, overlap: bool = True
) -> dict[str, list[Span]]:
    """Rank each question's texts by their mean probability over the models of an ensemble.

    Texts are compared, not tokens, so the models' vocabularies may differ.
    """
    merged = ((key, ranked_by_mean([each[key] for each in models])) for key in models[0])
    return {key: top(spans, n_best, overlap) for key, spans in merged}


def ranked_by_mean(lists: Sequence[list[Span]]) -> list[Span]:
    """Merge the models' lists. Entries after the first CANDIDATES only lengthen the result."""
    if len(lists) == 1:
        return lists[0]
    candidates = _merged_by_text([spans[:CANDIDATES] for spans in lists])
    texts = {span.text for span in candidates}
    rest = _merged_by_text(
        [[s for s in spans[CANDIDATES:] if s.text not in texts] for spans in lists]
    )
    return [
        *sorted(candidates, key=lambda span: -span.probability),
        *sorted(rest, key=lambda span: -span.score),
    ]


def _merged_by_text(lists: list[list[Span]]) -> list[Span]:
    by_text: dict[str, list[Span]] = {}
    for spans in lists:
        for span in spans:
            by_text.setdefault(span.text, []).append(span)
    return [
        max(same_text, key=lambda span: span.probability)._replace(
            score=sum(span.score for span in same_text) / len(same_text),
            probability=sum(span.probability for span in same_text) / len(lists),
        )
        for same_text in by_text.values()
    ]
