"""Answer a question from one passage or from many, whose spans compete."""

from __future__ import annotations

import reprlib
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from evaluate.reading.spans import Reading, Span, decode_readings, readings_of
from evaluate.reading.voting import vote
from mrc.tasks.signature import Outputs
from mrc.tasks.task import Voter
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

    def starts(self) -> list[int]:
        """Where each passage begins when they are laid end to end."""
        return [0, *accumulate(map(len, self.passages[:-1]))]


def checked_request(pair: Any) -> Request:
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


def answer_requests(
    requests: Sequence[Request], voters: Sequence[Voter], top_k: int
) -> list[list[Answer]]:
    questions = [
        Question(str(number), request.question, passage, None)
        for number, request in enumerate(requests)
        for passage in request.passages
    ]
    votes = []
    for voter in voters:
        store, outputs = voter.read(questions)
        readings = readings_of(store, side_by_side(outputs), outputs.get("yes_no_logits", ()))
        decoded = decode_readings(
            _joined(requests, readings),
            n_best=max(voter.settings.n_best, top_k),
            max_ans_length=voter.settings.max_ans_length,
            unanswerable=voter.task.unanswerable,
        )
        votes.append(decoded.tuned_nbest(voter.tuned))
    return [
        [_placed(span, request.starts()) for span in spans[:top_k]]
        for request, spans in zip(requests, vote(votes).values())
    ]


def side_by_side(outputs: Outputs) -> list[np.ndarray]:
    """Each window's start and end logits as [length, 2], which is what the search takes."""
    return list(map(np.column_stack, zip(outputs["start_logits"], outputs["end_logits"])))


def _joined(requests: Sequence[Request], readings: Iterator[Reading]) -> Iterator[Reading]:
    """Make one passage of each request's, so that their spans compete as those of windows do."""
    for number, request in enumerate(requests):
        parts = islice(readings, len(request.passages))
        windows = [
            window._replace(offsets=window.offsets + start)
            for part, start in zip(parts, request.starts())
            for window in part.windows
            if window.owned  # what the model says of an empty passage must not count
        ]
        yield Reading(str(number), "".join(request.passages), windows)


def _placed(span: Span, starts: list[int]) -> Answer:
    if span.start == span.end:
        return Answer(span.text, 0, 0, span.probability, None)
    passage = bisect_right(starts, span.start) - 1
    start, end = span.start - starts[passage], span.end - starts[passage]
    return Answer(span.text, start, end, span.probability, passage)
