"""A reading task whose examples are questions with their hits, for `predict` to treat as any."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterable, NamedTuple, Sequence

import numpy as np

from evaluate.reading.spans import Decoded, Span
from mrc.inference.documents.hits import Hits, Piece
from mrc.inference.documents.index import Documents
from mrc.inference.trained import TrainedModel
from mrc.settings import Settings
from mrc.tasks.reading.data import ReadingData
from mrc.tasks.reading.requests import decode_requests, placed, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc.tasks.base import Outputs
from mrc.tasks.task import Tuned
from preprocess.files.records import warn_of
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore
from preprocess.windows.features import Draw, Features
from tokenizations.tokenizer import Tokenizer

_PLACE = ("start", "end", "file", "record")


class Asked(NamedTuple):
    id: str
    hits: Hits


def search_for(questions: Iterable[Question], documents: Documents) -> list[Asked]:
    """Questions that find the same piece share it, so memory holds it once."""
    known: dict[Piece, Piece] = {}
    asked = []
    for question in questions:
        text = question.text
        hits = documents.search(text) if text.strip() else Hits(text, [], [])
        hits.pieces[:] = [known.setdefault(piece, piece) for piece in hits.pieces]
        asked.append(Asked(question.id, hits))
    unmatched = [each.id for each in asked if not each.hits.pieces]
    warn_of("questions with no answer, as the documents have none of their words", unmatched)
    return asked


def over_documents(model: TrainedModel) -> TrainedModel:
    return replace(model, task=_DocumentsTask(**vars(model.task)))


class _Windows(Features):
    """The windows of all the pieces, each counted to the question that found it."""

    def __init__(self, examples: Sequence[Asked], of_pieces: WindowStore) -> None:
        self.examples, self.of_pieces, self.lengths = examples, of_pieces, of_pieces.lengths
        counts = [len(each.hits.request.passages) for each in examples]
        self.example_index = np.repeat(np.arange(len(examples)), counts)[of_pieces.example_index]

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        return self.of_pieces.batch(windows, length, draw)


class _DocumentsData(ReadingData):
    needs_passages = False  # its questions become examples through `search_for`

    def windows_of(self, examples: Sequence[Any], tokenizer: Tokenizer, settings: Settings) -> Any:
        questions = questions_of({each.id: each.hits.request for each in examples})
        return _Windows(examples, super().windows_of(questions, tokenizer, settings))


@dataclass(frozen=True)
class _DocumentsTask(ReadingTask):
    @property
    def data(self) -> ReadingData:
        return _DocumentsData(self.rules, self.unanswerable, self.yes_no)

    def decode(self, store: Any, outputs: Outputs, settings: Settings) -> Any:
        requests = {each.id: each.hits.request for each in store.examples}
        decoded = decode_requests(requests, store.of_pieces, outputs, settings, self.unanswerable)
        return store.examples, decoded

    def vote(self, decoded: Sequence[Any], tuned: Sequence[Tuned], n_best: int) -> dict[str, Any]:
        found: list[Decoded] = [each for _, each in decoded]
        files = super().vote(found, tuned, n_best)
        for key, hits in decoded[0][0]:
            for entry in files["nbest.json"][key]:
                answer = hits.located(placed(Span(**entry), hits.request))
                entry.update((name, getattr(answer, name)) for name in _PLACE)
        return files
