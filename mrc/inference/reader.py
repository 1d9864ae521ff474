"""The library's front: load a trained model once, then ask it questions."""

from __future__ import annotations

import os
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from mrc.inference.ensemble import open_models
from mrc.inference.loaded import LoadedModel
from mrc.tasks.reading.requests import Answer, Request, answer_requests, checked_request
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike

_CHARACTERS_AT_ONCE = 500_000  # of a batch's passages, so that its length does not cost memory


class Reader:
    """Answers questions with slices of their passages. Threads may share one. Use `load`."""

    def __init__(self, models: Sequence[LoadedModel]) -> None:
        self._voters = [model.voter for model in models]

    @classmethod
    def load(cls, model: PathLike, *more_models: PathLike, **settings: Any) -> Reader:
        """Load a model folder, hub name or ONNX export. Several, or a run folder's seeds, vote.

        `settings` replace the model's own, and are named as the flags of `predict` are.
        """
        if isinstance(model, (list, tuple)):
            raise UserError("give several models as separate arguments: Reader.load(*models)")
        for name in (model, *more_models):
            if not isinstance(name, (str, os.PathLike)):
                raise UserError(f"a model must be a folder or a hub name, not {name!r}")
        models = open_models([model, *more_models], settings)
        if not isinstance(models[0].task, ReadingTask):
            raise UserError(
                f"{model}: is a model for --task {models[0].task.name}, and Reader only answers "
                "questions. Use `run-mrc predict`."
            )
        return cls([LoadedModel(each) for each in models])

    def answer(self, question: str, context: str | Sequence[str], top_k: int = 1) -> list[Answer]:
        """The `top_k` best answers in one passage or in many, best first. There is always one."""
        return self.answer_batch([(question, context)], top_k)[0]

    def answer_batch(
        self, pairs: Iterable[tuple[str, str | Sequence[str]]], top_k: int = 1
    ) -> list[list[Answer]]:
        """What `answer` gives for each (question, context), with windows batched across them."""
        if isinstance(top_k, bool) or not isinstance(top_k, (int, np.integer)) or top_k < 1:
            raise UserError(f"top_k must be a whole number above 0, not {top_k!r}")
        if not isinstance(pairs, Iterable):
            raise UserError(f"expected pairs of question and context, not {pairs!r}")
        requests = [checked_request(pair) for pair in pairs]
        answered = (answer_requests(chunk, self._voters, int(top_k)) for chunk in _chunks(requests))
        return [answers for chunk in answered for answers in chunk]


def _chunks(requests: list[Request]) -> Iterator[list[Request]]:
    first = size = 0
    for stop, request in enumerate(requests, start=1):
        size += sum(len(request.question) + len(passage) for passage in request.passages)
        if size >= _CHARACTERS_AT_ONCE or stop == len(requests):
            yield requests[first:stop]
            first, size = stop, 0
