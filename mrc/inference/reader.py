"""The library's front: load a trained model once, then ask it questions."""

from __future__ import annotations

import os
import reprlib
from itertools import chain
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from mrc.devices.choice import gpu_for_library
from mrc.inference.documents import PIECES, Documents
from mrc.inference.documents.hits import Hits
from mrc.inference.ensemble import needs_a_device, open_models
from mrc.inference.loaded import LoadedModel
from mrc.settings import DECLARED, Settings
from mrc.settings.parsing import parse_settings
from mrc.tasks.reading.requests import Answer, Request, answer_requests, checked_request
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike

_CHARACTERS_AT_ONCE = 500_000  # of a batch's passages, so that its length does not cost memory
_OF_DOCUMENTS = {name: DECLARED[name] for name in ("encoding", "cache_dir")}
_OF_DEVICE = {name: DECLARED[name] for name in ("device", "gpu_ids")}


class Reader:
    """Answers questions with slices of their passages. Threads may share one. Use `load`."""

    def __init__(self, models: Sequence[LoadedModel], documents: Documents | None = None) -> None:
        self._voters, self._documents = [model.voter for model in models], documents

    @classmethod
    def load(
        cls,
        model: PathLike,
        *more_models: PathLike,
        documents: PathLike | Sequence[PathLike] | None = None,
        pieces: int = PIECES,
        **settings: Any,
    ) -> Reader:
        """Load a model folder, hub name or ONNX export. Several, or a run folder's seeds, vote.

        `settings` replace the model's own, and are named as the flags of `predict` are. A question
        with no context is answered from the likeliest `pieces` of the `documents`.
        """
        if isinstance(model, (list, tuple)):
            raise UserError("give several models as separate arguments: Reader.load(*models)")
        for name in (model, *more_models):
            if not isinstance(name, (str, os.PathLike)):
                raise UserError(f"a model must be a folder or a hub name, not {name!r}")
        how_read = {name: settings.pop(name) for name in _OF_DOCUMENTS if name in settings}
        where = {name: settings.pop(name) for name in _OF_DEVICE if name in settings}
        here = Settings(**parse_settings(where, _OF_DEVICE))
        models = open_models([model, *more_models], settings)
        if not isinstance(models[0].task, ReadingTask):
            raise UserError(
                f"{model}: is a model for --task {models[0].task.name}, and Reader only answers "
                "questions. Use `run-mrc predict`."
            )
        gpu = gpu_for_library(here) if needs_a_device(models, here) else None
        opened = None if documents is None else _open_documents(documents, pieces, how_read)
        return cls([LoadedModel(each, gpu=gpu) for each in models], opened)

    def answer(
        self, question: str, context: str | Sequence[str] | None = None, top_k: int = 1
    ) -> list[Answer]:
        """The `top_k` best answers in one passage or in many, best first. There is always one."""
        return self.answer_batch([(question, context)], top_k)[0]

    def answer_batch(
        self, pairs: Iterable[str | tuple[str, str | Sequence[str] | None]], top_k: int = 1
    ) -> list[list[Answer]]:
        """What `answer` gives for each (question, context), with windows batched across them.

        With documents, a question may stand alone.
        """
        top_k = _checked_count("top_k", top_k)
        if isinstance(pairs, str) or not isinstance(pairs, Iterable):
            raise UserError(f"expected pairs of question and context, not {reprlib.repr(pairs)}")
        asked = list(map(self._asked, pairs))
        requests = [each.request if isinstance(each, Hits) else each for each in asked]
        answered = (answer_requests(chunk, self._voters, top_k) for chunk in _chunks(requests))
        return [
            list(map(each.located, answers)) if isinstance(each, Hits) else answers
            for each, answers in zip(asked, chain.from_iterable(answered))
        ]

    def _asked(self, pair: Any) -> Request | Hits:
        if self._documents is not None:
            if isinstance(pair, str):
                return self._documents.search(pair)
            if isinstance(pair, (tuple, list)) and len(pair) == 2 and pair[1] is None:
                return self._documents.search(pair[0])
        return checked_request(pair)


def _open_documents(given: Any, pieces: Any, how_read: dict[str, Any]) -> Documents:
    paths = given if isinstance(given, (list, tuple)) else [given]
    if not paths or not all(isinstance(path, (str, os.PathLike)) for path in paths):
        raise UserError(f"documents must be a folder, a file or a list of them, not {given!r}")
    return Documents(
        paths, _checked_count("pieces", pieces), **parse_settings(how_read, _OF_DOCUMENTS)
    )


def _checked_count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < 1:
        raise UserError(f"{name} must be a whole number above 0, not {value!r}")
    return int(value)


def _chunks(requests: list[Request]) -> Iterator[list[Request]]:
    first = size = 0
    for stop, request in enumerate(requests, start=1):
        size += sum(len(request.question) + len(passage) for passage in request.passages)
        if size >= _CHARACTERS_AT_ONCE or stop == len(requests):
            yield requests[first:stop]
            first, size = stop, 0
