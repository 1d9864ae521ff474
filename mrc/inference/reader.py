"""`Reader`: load a trained model once in Python, and then ask it questions."""

from __future__ import annotations

import os
import reprlib
from itertools import chain
from typing import Callable, Iterable, Iterator, Mapping, Sequence, TypeVar, cast

import numpy as np

from mrc import resolve
from mrc.inference.documents.defaults import add_reranker, open_default_reader
from mrc.inference.documents.index import Documents, Hits
from mrc.inference.model import Ensemble
from mrc.settings import DECLARED, Settings
from mrc.settings.parsing import parse_settings
from mrc.tasks.reading.requests import Answer, Request, best_answers, checked_request, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike

T = TypeVar("T")

_CHARACTERS_AT_ONCE = 500_000  # of a batch's passages, so that its length does not cost memory
_DOCUMENT_SETTINGS = {name: DECLARED[name] for name in ("encoding", "cache_dir")}


class Reader:
    """Answers questions with slices of their passages. Threads may share one. Use `load`."""

    def __init__(self, ensemble: Ensemble, documents: Documents | None = None) -> None:
        self._ensemble, self._documents = ensemble, documents

    @classmethod
    def load(
        cls,
        model: PathLike | None = None,
        *more_models: PathLike,
        documents: PathLike | Sequence[PathLike] | None = None,
        pieces: int | None = None,
        reranker: PathLike | None = None,
        **settings: object,
    ) -> Reader:
        """Load a model folder, hub name or ONNX export. Several, or a run, make an ensemble.

        `settings` replace the model's own, and are named as the flags of `predict` are. A question
        with no context is answered from the `documents`, of which `pieces` chunks are read.
        With documents, the model and the `reranker` have defaults.
        """
        if isinstance(model, (list, tuple)):
            raise UserError("give several models as separate arguments: Reader.load(*models)")
        by_default = model is None and not more_models and documents is not None
        for name in () if by_default else (model, *more_models):
            if not isinstance(name, (str, os.PathLike)):
                raise UserError(f"a model must be a folder or a hub name, not {name!r}")
        of_documents = {name: settings.pop(name) for name in _DOCUMENT_SETTINGS if name in settings}
        device = device_settings(settings.pop("device", None), settings.pop("gpu_ids", None))
        opened = None if documents is None else _open_documents(documents, pieces, of_documents)
        if opened and by_default:
            ensemble = open_default_reader(opened, settings)
        else:
            ensemble = Ensemble.open([cast(PathLike, model), *more_models], settings)
        if not isinstance(ensemble.task, ReadingTask):
            raise UserError(
                f"{model}: is a model for --task {ensemble.task.name}, and Reader only answers "
                "questions. Use `run-mrc predict` or `mrc.pipeline`."
            )
        own = ensemble.models[0].settings
        may_abstain = settings.get("unanswerable") is None or bool(own.unanswerable)
        with ensemble.loading_in_library(device) as gpu:
            if opened:
                add_reranker(opened, ensemble, reranker, may_abstain, own.threads, gpu)
            return cls(ensemble.load(gpu=gpu), opened)

    def answer(
        self,
        question: str,
        context: str | Sequence[str] | None = None,
        top_k: int = 1,
        *,
        overlap: bool = True,
    ) -> list[Answer]:
        """Find the `top_k` best answers in one passage or many, best first. There is always one.

        Without `overlap`, no answer shares any of the passage with a better one.
        """
        return self.answer_batch([(question, context)], top_k, overlap=overlap)[0]

    def answer_batch(
        self,
        pairs: Iterable[str | tuple[str, str | Sequence[str] | None]],
        top_k: int = 1,
        *,
        overlap: bool = True,
    ) -> list[list[Answer]]:
        """Answer each (question, context) as `answer` does, with windows batched across them.

        With documents, a question may stand alone.
        """
        top_k = _checked_count("top_k", top_k)
        if not isinstance(overlap, (bool, np.bool_)):
            raise UserError(f"overlap must be True or False, not {overlap!r}")
        if isinstance(pairs, str) or not isinstance(pairs, Iterable):
            raise UserError(f"expected pairs of question and context, not {reprlib.repr(pairs)}")
        asked = list(map(self._request_or_hits, pairs))
        requests = [each.request if isinstance(each, Hits) else each for each in asked]
        answered = (
            best_answers(group, self._ensemble.run(questions_of(group)), top_k, overlap)
            for group in groups(requests, Request.characters)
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


def device_settings(device: object, gpu_ids: object) -> Settings:
    return resolve.for_process(parse_settings({"device": device, "gpu_ids": gpu_ids}))


def _open_documents(
    given: PathLike | Sequence[PathLike], pieces: object, settings: Mapping[str, object]
) -> Documents:
    paths = cast(Sequence[PathLike], given if isinstance(given, (list, tuple)) else [given])
    if not paths or not all(isinstance(path, (str, os.PathLike)) for path in paths):
        raise UserError(f"documents must be a folder, a file or a list of them, not {given!r}")
    top_k = None if pieces is None else _checked_count("pieces", pieces)
    return Documents(paths, top_k, **parse_settings(settings, _DOCUMENT_SETTINGS))


def _checked_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < 1:
        raise UserError(f"{name} must be a whole number above 0, not {value!r}")
    return int(value)


def groups(inputs: list[T], characters_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Cut the inputs into runs that a model can be given at once."""
    first = size = 0
    for stop, each in enumerate(inputs, start=1):
        size += characters_of(each)
        if size >= _CHARACTERS_AT_ONCE or stop == len(inputs):
            yield inputs[first:stop]
            first, size = stop, 0
