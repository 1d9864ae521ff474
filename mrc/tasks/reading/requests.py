"""Answer a question from one passage or from many, whose spans compete."""

from __future__ import annotations

import reprlib
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice, repeat
from typing import Iterable, Iterator, NamedTuple, Sequence

from evaluate.reading.search import Window
from evaluate.reading.spans import Decoded, Reading, Span, average_spans, decode_readings
from mrc.tasks.base import Result
from mrc.tasks.reading.decoding import may_abstain, readings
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

    def starts(self) -> list[int]:
        """List where each passage begins when they are laid end to end."""
        return [0, *accumulate(map(len, self.passages[:-1]))]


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
    requests: Sequence[Request], results: Sequence[Result], top_k: int
) -> list[list[Answer]]:
    """Rank each request's answers, from each model's result for `questions_of` the requests."""
    candidates = []
    for result in results:
        result = result._replace(settings=replace(result.settings, n_best=top_k))
        candidates.append(decode_requests(requests, result).candidates(result.calibration))
    return [
        [placed(span, request) for span in spans]
        for request, spans in zip(requests, average_spans(candidates, top_k).values())
    ]


def decode_requests(requests: Sequence[Request], result: Result) -> Decoded:
    """Find one model's spans, in each request's passages laid end to end."""
    return decode_readings(
        _joined(requests, readings(result)),
        n_best=result.settings.n_best,
        max_ans_length=result.settings.max_ans_length,
        unanswerable=may_abstain(result),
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
        windows = [
            _moved(window, start, handicap)
            for part, start, handicap in zip(parts, request.starts(), handicaps)
            for window in part.windows
            if window.owned  # what the model says of an empty passage must not count
        ]
        yield Reading(str(number), "".join(request.passages), windows, request.starts())


def _moved(window: Window, start: int, handicap: float) -> Window:
    logits = window.logits.copy()
    logits[1:, 0] -= handicap  # the first position is "no answer", which is of no passage
    return Window(logits, window.owned, window.offsets + start, window.verdicts - handicap)
