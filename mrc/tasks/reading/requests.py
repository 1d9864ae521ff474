"""Answer a question from one passage or from many, whose spans compete."""

from __future__ import annotations

import reprlib
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice, repeat
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.reading.search import Window
from evaluate.reading.spans import Decoded, Reading, Span, decode_readings, readings_of
from evaluate.reading.voting import vote
from mrc.settings import Settings
from mrc.tasks.base import Outputs
from mrc.tasks.task import Voter
from mrc_base.errors import UserError
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore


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
    by_id = {str(number): request for number, request in enumerate(requests)}
    questions, votes = questions_of(by_id), []
    for voter in voters:
        settings = replace(voter.settings, n_best=top_k)
        decoded = decode_requests(by_id, *voter.read(questions), settings, voter.task.unanswerable)
        votes.append(decoded.candidates(voter.tuned))
    return [
        [placed(span, request) for span in spans]
        for request, spans in zip(requests, vote(votes, top_k).values())
    ]


def questions_of(requests: Mapping[str, Request]) -> list[Question]:
    """What a model reads: one for each passage, with its request's id."""
    return [
        Question(key, request.question, passage, None)
        for key, request in requests.items()
        for passage in request.passages
    ]


def decode_requests(
    requests: Mapping[str, Request],
    store: WindowStore,
    outputs: Outputs,
    settings: Settings,
    unanswerable: bool,
) -> Decoded:
    """`store` is of `questions_of` the requests. Spans are in the passages laid end to end."""
    readings = readings_of(store, side_by_side(outputs), outputs.get("yes_no_logits", ()))
    return decode_readings(
        _joined(requests, readings),
        n_best=settings.n_best,
        max_ans_length=settings.max_ans_length,
        unanswerable=unanswerable,
    )


def placed(span: Span, request: Request) -> Answer:
    if span.start == span.end:
        return Answer(span.text, 0, 0, span.probability, None)
    starts = request.starts()
    passage = bisect_right(starts, span.start) - 1
    start, end = span.start - starts[passage], span.end - starts[passage]
    return Answer(span.text, start, end, span.probability, passage)


def side_by_side(outputs: Outputs) -> list[np.ndarray]:
    """Each window's start and end logits as [length, 2], which is what the search takes."""
    return list(map(np.column_stack, zip(outputs["start_logits"], outputs["end_logits"])))


def _joined(requests: Mapping[str, Request], readings: Iterator[Reading]) -> Iterator[Reading]:
    """Make one passage of each request's, so that their spans compete as those of windows do."""
    for key, request in requests.items():
        parts = islice(readings, len(request.passages))
        handicaps = chain(request.handicaps, repeat(0.0))
        windows = [
            _moved(window, start, handicap)
            for part, start, handicap in zip(parts, request.starts(), handicaps)
            for window in part.windows
            if window.owned  # what the model says of an empty passage must not count
        ]
        yield Reading(key, "".join(request.passages), windows, request.starts())


def _moved(window: Window, start: int, handicap: float) -> Window:
    logits = window.logits.copy()
    logits[1:, 0] -= handicap  # the first position is "no answer", which is of no passage
    return Window(logits, window.owned, window.offsets + start, window.verdicts - handicap)
