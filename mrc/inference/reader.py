"""The library's front: load a trained model once, then ask it questions."""

from __future__ import annotations

import reprlib
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from evaluate.spans import Reading, Span
from evaluate.voting import vote
from mrc.inference.ensemble import open_models
from mrc.inference.loaded import LoadedModel
from mrc.tasks.reading import tuned_nbest
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.examples import Question

_CHARACTERS_AT_ONCE = 500_000  # of a batch's passages, so that its length does not cost memory


@dataclass(frozen=True)
class Answer:
    """`text` is `context[start:end]`, or `context[passage][start:end]` if there were several.

    "No answer" has an empty `text`, 0 for `start` and `end`, and None for `passage`.
    """

    text: str
    start: int
    end: int
    probability: float
    passage: int | None


class _Request(NamedTuple):
    question: str
    passages: list[str]

    def starts(self) -> list[int]:
        """Where each passage begins when they are laid end to end."""
        return [0, *accumulate(map(len, self.passages[:-1]))]


class Reader:
    """Answers questions with slices of their passages. Threads may share one. Use `load`."""

    def __init__(self, models: Sequence[LoadedModel]) -> None:
        self._models = list(models)

    @classmethod
    def load(cls, model: PathLike, *more_models: PathLike, **settings: Any) -> Reader:
        """Load a model folder, hub name or ONNX export. Several, or a run folder's seeds, vote.

        `settings` replace the model's own, and are named as the flags of `predict` are.
        """
        if isinstance(model, (list, tuple)):
            raise UserError("give several models as separate arguments: Reader.load(*models)")
        return cls([LoadedModel(each) for each in open_models([model, *more_models], settings)])

    def answer(self, question: str, context: str | Sequence[str], top_k: int = 1) -> list[Answer]:
        """The `top_k` best answers in one passage or in many, best first. There is always one."""
        return self.answer_batch([(question, context)], top_k)[0]

    def answer_batch(
        self, pairs: Iterable[tuple[str, str | Sequence[str]]], top_k: int = 1
    ) -> list[list[Answer]]:
        """What `answer` gives for each (question, context), with windows batched across them."""
        if isinstance(top_k, bool) or not isinstance(top_k, int) or top_k < 1:
            raise UserError(f"top_k must be a whole number above 0, not {top_k!r}")
        requests = [_checked(pair) for pair in pairs]
        return [answers for chunk in _chunks(requests) for answers in self._answer(chunk, top_k)]

    def _answer(self, requests: list[_Request], top_k: int) -> list[list[Answer]]:
        questions = [
            Question("", request.question, passage, None)
            for request in requests
            for passage in request.passages
        ]
        voters = []
        for loaded in self._models:
            decoded = loaded.decode(_joined(requests, loaded.read(questions)), at_least=top_k)
            voters.append(tuned_nbest(decoded, loaded.model.tuned))
        return [
            [_placed(span, request.starts()) for span in spans[:top_k]]
            for request, spans in zip(requests, vote(voters).values())
        ]


def _checked(pair: Any) -> _Request:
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
    return _Request(question, passages)


def _chunks(requests: list[_Request]) -> Iterator[list[_Request]]:
    first = size = 0
    for stop, request in enumerate(requests, start=1):
        size += sum(len(request.question) + len(passage) for passage in request.passages)
        if size >= _CHARACTERS_AT_ONCE or stop == len(requests):
            yield requests[first:stop]
            first, size = stop, 0


def _joined(requests: list[_Request], readings: Iterator[Reading]) -> Iterator[Reading]:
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
    if not span.text:
        return Answer("", 0, 0, span.probability, None)
    passage = bisect_right(starts, span.start) - 1
    start, end = span.start - starts[passage], span.end - starts[passage]
    return Answer(span.text, start, end, span.probability, passage)
