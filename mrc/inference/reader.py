"""`Reader`: load a trained model once in Python, and then ask it questions."""

from __future__ import annotations

import os
import reprlib
from itertools import chain
from typing import Iterable, Iterator, Mapping, Sequence, cast

import numpy as np

from mrc import resolve
from mrc.devices.choice import gpu_for_library
from mrc.inference.documents.index import CHUNKS, Documents, Hits
from mrc.inference.model import Ensemble
from mrc.settings import DECLARED
from mrc.settings.parsing import parse_settings
from mrc.tasks.reading.requests import Answer, Request, best_answers, checked_request, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike

_CHARACTERS_AT_ONCE = 500_000  # of a batch's passages, so that its length does not cost memory
_DOCUMENT_SETTINGS = {name: DECLARED[name] for name in ("encoding", "cache_dir")}
_DEVICE_SETTINGS = {name: DECLARED[name] for name in ("device", "gpu_ids")}


class Reader:
    """Answers questions with slices of their passages. Threads may share one. Use `load`."""

    def __init__(self, ensemble: Ensemble, documents: Documents | None = None) -> None:
        self._ensemble, self._documents = ensemble, documents

    @classmethod
    def load(
        cls,
        model: PathLike,
        *more_models: PathLike,
        documents: PathLike | Sequence[PathLike] | None = None,
        pieces: int = CHUNKS,
        **settings: object,
    ) -> Reader:
        """Load a model folder, hub name or ONNX export. Several, or a run, make an ensemble.

        `settings` replace the model's own, and are named as the flags of `predict` are. A question
        with no context is answered from the `documents`, of which `pieces` chunks are read.
        """
        if isinstance(model, (list, tuple)):
            raise UserError("give several models as separate arguments: Reader.load(*models)")
        for name in (model, *more_models):
            if not isinstance(name, (str, os.PathLike)):
                raise UserError(f"a model must be a folder or a hub name, not {name!r}")
        of_documents = {name: settings.pop(name) for name in _DOCUMENT_SETTINGS if name in settings}
        of_device = {name: settings.pop(name) for name in _DEVICE_SETTINGS if name in settings}
        device = resolve.for_process(parse_settings(of_device, _DEVICE_SETTINGS))
        ensemble = Ensemble.open([model, *more_models], settings)
        if not isinstance(ensemble.task, ReadingTask):
            raise UserError(
                f"{model}: is a model for --task {ensemble.task.name}, and Reader only answers "
                "questions. Use `run-mrc predict`."
            )
        gpu = gpu_for_library(device) if ensemble.needs_device(device) else None
        opened = None if documents is None else _open_documents(documents, pieces, of_documents)
        return cls(ensemble.load(gpu=gpu), opened)

    def answer(
        self, question: str, context: str | Sequence[str] | None = None, top_k: int = 1
    ) -> list[Answer]:
        """Find the `top_k` best answers in one passage or many, best first. There is always one."""
        return self.answer_batch([(question, context)], top_k)[0]

    def answer_batch(
        self, pairs: Iterable[str | tuple[str, str | Sequence[str] | None]], top_k: int = 1
    ) -> list[list[Answer]]:
        """Answer each (question, context) as `answer` does, with windows batched across them.

        With documents, a question may stand alone.
        """
        top_k = _checked_count("top_k", top_k)
        if isinstance(pairs, str) or not isinstance(pairs, Iterable):
            raise UserError(f"expected pairs of question and context, not {reprlib.repr(pairs)}")
        asked = list(map(self._request_or_hits, pairs))
        requests = [each.request if isinstance(each, Hits) else each for each in asked]
        answered = (
            best_answers(group, self._ensemble.run(questions_of(group)), top_k)
            for group in _groups(requests)
        )
        return [
            list(map(each.locate, answers)) if isinstance(each, Hits) else answers
            for each, answers in zip(asked, chain.from_iterable(answered))
        ]

    def _request_or_hits(self, pair: object) -> Request | Hits:
        if self._documents is not None:
            if isinstance(pair, str):
                return self._documents.search(pair)
            if isinstance(pair, (tuple, list)) and len(pair) == 2 and pair[1] is None:
                return self._documents.search(pair[0])
        return checked_request(pair)


def _open_documents(
    given: PathLike | Sequence[PathLike], pieces: object, settings: Mapping[str, object]
) -> Documents:
    paths = cast(Sequence[PathLike], given if isinstance(given, (list, tuple)) else [given])
    if not paths or not all(isinstance(path, (str, os.PathLike)) for path in paths):
        raise UserError(f"documents must be a folder, a file or a list of them, not {given!r}")
    return Documents(
        paths, _checked_count("pieces", pieces), **parse_settings(settings, _DOCUMENT_SETTINGS)
    )


def _checked_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < 1:
        raise UserError(f"{name} must be a whole number above 0, not {value!r}")
    return int(value)


def _groups(requests: list[Request]) -> Iterator[list[Request]]:
    first = size = 0
    for stop, request in enumerate(requests, start=1):
        size += sum(len(request.question) + len(passage) for passage in request.passages)
        if size >= _CHARACTERS_AT_ONCE or stop == len(requests):
            yield requests[first:stop]
            first, size = stop, 0
