"""Answer a question from one passage or from many, whose spans compete."""

from __future__ import annotations

import reprlib
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, chain, islice, repeat
from typing import Iterable, Iterator, NamedTuple, Sequence

from evaluate.reading.search import Window
from evaluate.reading.spans import Decoded, Reading, Span, decode_readings, ranked_by_mean, top
from mrc.tasks.base import Result
from mrc.tasks.reading.decoding import may_abstain, may_overlap, readings
from mrc_base.errors import UserError
from preprocess.reading.examples import Question


@dataclass(frozen=True)
class Answer:
    """`text` is `context[start:end]`, or `context[passage][start:end]` if there were several.

    "No answer" has an empty `text`, 0 for `start` and `end`, and None for `passage`. Yes and
    no have the same, but "YES" or "NO" for `text`.
    """

    text: str
    start: int
    end: int
    probability: float
    passage: int | None

    @property
    def kind(self) -> str:
        """One of "span", "yes", "no" and "no_answer"."""
        return "span" if self.passage is not None else self.text.lower() or "no_answer"


class Request(NamedTuple):
    question: str
    passages: list[str]
    handicaps: Sequence[float] = ()  # taken from the score of every answer in each passage
    prefixes: Sequence[int] = ()  # how many of each passage's first characters hold no answer

    def starts(self) -> list[int]:
        """List where each passage begins when they are laid end to end."""
        return [0, *accumulate(map(len, self.passages[:-1]))]

    def characters(self) -> int:
        """Count those that a model reads, with the question once for each passage."""
        return sum(len(self.question) + len(passage) for passage in self.passages)


def checked_request(pair: object) -> Request:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise UserError(f"expected a pair of question and context, not {reprlib.repr(pair)}")
    question, context = pair
    if not isinstance(question, str) or not question.strip():
        raise UserError(f"a question must be a string with some text, not {reprlib.repr(question)}")
    is_many = isinstance(context, Iterable) and not isinstance(context, (str, dict))
    passages = list(context) if is_many else [context]
    if not passages or not all(isinstance(passage, str) for passage in passages):
        raise UserError(
            f"the context of {reprlib.repr(question)} must be a string or a list of one or more "
            f"strings, not {reprlib.repr(context)}"
        )
    return Request(question, passages)


def questions_of(requests: Sequence[Request]) -> list[Question]:
    """Make what a model reads: a question for each passage, with its request's number as id."""
    return [
        Question(str(number), request.question, passage, None)
        for number, request in enumerate(requests)
        for passage in request.passages
    ]


def best_answers(
    requests: Sequence[Request], results: Sequence[Result], top_k: int, overlap: bool = True
) -> list[list[Answer]]:
    """Rank each request's answers, from each model's result for `questions_of` the requests."""
    return [
        [placed(span, request) for span in top(spans, top_k, overlap)]
        for request, spans in zip(requests, candidate_spans(requests, results, top_k, overlap))
    ]


def candidate_spans(
    requests: Sequence[Request], results: Sequence[Result], count: int, overlap: bool
) -> list[list[Span]]:
    """Rank all the spans that have a probability, and more if the `top` `count` need them."""
    by_model = [
        _decode(requests, result, count, overlap).candidates(result.calibration).values()
        for result in results
    ]
    return list(map(ranked_by_mean, zip(*by_model)))


def decode_requests(requests: Sequence[Request], result: Result) -> Decoded:
    """Find one model's spans, in each request's passages laid end to end."""
    return _decode(requests, result, result.settings.n_best, may_overlap(result))


def _decode(requests: Sequence[Request], result: Result, n_best: int, overlap: bool) -> Decoded:
    return decode_readings(
        _joined(requests, readings(result)),
        n_best=n_best,
        max_ans_length=result.settings.max_ans_length,
        unanswerable=may_abstain(result),
        overlap=overlap,
    )


def placed(span: Span, request: Request) -> Answer:
    """Turn a span of the passages laid end to end into an answer in one of them."""
    if span.start == span.end:
        return Answer(span.text, 0, 0, span.probability, None)
    starts = request.starts()
    passage = bisect_right(starts, span.start) - 1
    start, end = span.start - starts[passage], span.end - starts[passage]
    return Answer(span.text, start, end, span.probability, passage)


def _joined(requests: Sequence[Request], of_passages: Iterator[Reading]) -> Iterator[Reading]:
    """Make one passage of each request's, so that their spans compete as those of windows do."""
    for number, request in enumerate(requests):
        parts = islice(of_passages, len(request.passages))
        handicaps = chain(request.handicaps, repeat(0.0))
        prefixes = chain(request.prefixes, repeat(0))
        windows = [
            _moved(window, start, handicap)
            for part, start, handicap, prefix in zip(parts, request.starts(), handicaps, prefixes)
            for window in (_after(prefix, each) for each in part.windows)
            if window.owned  # what the model says of an empty passage must not count
        ]
        yield Reading(str(number), "".join(request.passages), windows, request.starts())


def _after(prefix: int, window: Window) -> Window:
    """Let no span start in the first `prefix` characters of the passage."""
    count = int((window.offsets[:, 1] <= prefix).sum()) if prefix else 0
    return window._replace(owned=window.owned[count:], offsets=window.offsets[count:])


def _moved(window: Window, start: int, handicap: float) -> Window:
    logits = window.logits.copy()
    logits[1:, 0] -= handicap  # the first position is "no answer", which is of no passage
    return Window(logits, window.owned, window.offsets + start, window.verdicts - handicap)
