"""Predict for a file of questions over documents, and score the retrieval."""

from __future__ import annotations

import unicodedata
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence, cast

import numpy as np

from evaluate.reading.spans import Span
from mrc.inference.documents.chunks import Chunk
from mrc.inference.documents.index import LOCATION, Documents, Hits
from mrc.inference.model import Ensemble
from mrc.settings import Settings
from mrc.tasks.base import Example, Predictions, Result, Task
from mrc.tasks.reading.requests import decode_requests, placed, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc_base.log import log
from mrc_base.progress_bar import progress_bar
from preprocess.files.records import warn_of
from preprocess.reading.examples import Question
from preprocess.windows.features import Draw, Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from mrc.cluster import Cluster

_ROUND = 16  # questions for each rank
_STRETCH = 20  # characters: two passages seldom share many such by chance


class Retrieved(NamedTuple):
    """The example that a model predicts for: a question with the chunks that were found for it."""

    id: str
    hits: Hits

    @property
    def source(self) -> str:
        return self.id

    @property
    def group(self) -> str:
        return self.hits.question


def retrieve(
    questions: Sequence[Question], documents: Documents, cluster: Cluster | None = None
) -> list[Retrieved]:
    """Search for each question, on all ranks. A chunk that several find is kept once."""
    ranks, rank = (cluster.size, cluster.rank) if cluster else (1, 0)
    known: dict[Chunk, Chunk] = {}
    found: list[Retrieved] = []
    with progress_bar("search", len(questions), "question", shown=not rank) as bar:
        # In rounds, so that no rank waits long for another.
        for first in range(0, len(questions), ranks * _ROUND):
            part = questions[first : first + ranks * _ROUND]
            texts = [question.text for question in part[rank::ranks]]
            own = [documents.search(x) if x.strip() else Hits(x, [], []) for x in texts]
            shares = cluster.gather(own) if cluster else [own]
            for number, question in enumerate(part):
                hits = shares[number % ranks][number // ranks]
                hits.chunks[:] = [known.setdefault(chunk, chunk) for chunk in hits.chunks]
                found.append(Retrieved(question.id, hits))
            bar.update(len(part))
    unmatched = [key for key, hits in found if not (hits.chunks or hits.is_irrelevant)]
    warn_of("questions with no answer, as the documents have none of their words", unmatched)
    rejected = sum(hits.is_irrelevant for _, hits in found)
    if rejected:
        log.info(f"{rejected:,} question(s) get no answer, as the reranker finds nothing relevant")
    return found


def over_documents(ensemble: Ensemble) -> Ensemble:
    """Make readers read questions that have no passage, and predict for `Retrieved` examples."""

    def converted(task: Task) -> Task:
        return _DocumentsTask(**{x.name: getattr(task, x.name) for x in fields(ReadingTask)})

    return Ensemble([replace(model, task=converted(model.task)) for model in ensemble.models])


class _DocumentsTask(ReadingTask):
    needs_passages = False

    def featurize(  # type: ignore[override]  # other examples, and so other features
        self, examples: Sequence[Example], tokenizer: Tokenizer, settings: Settings
    ) -> Features:
        retrieved = cast(Sequence[Retrieved], examples)
        questions = questions_of([each.hits.request for each in retrieved])
        return _ChunkWindows(retrieved, super().featurize(questions, tokenizer, settings))

    def decode(self, results: Sequence[Result]) -> Predictions[str]:
        examples: Sequence[Retrieved] = results[0].features.examples
        requests, ids = [each.hits.request for each in examples], [each.id for each in examples]
        decoded = [
            decode_requests(requests, x._replace(features=cast(_ChunkWindows, x.features).windows))
            for x in results
        ]
        found = self.average(decoded, [x.calibration for x in results], results[0].settings.n_best)
        assert found.nbest is not None
        for (_, hits), request, entries in zip(examples, requests, found.nbest.values()):
            for entry in entries:
                answer = hits.locate(placed(Span(**entry), request))
                entry.update((name, getattr(answer, name)) for name in ("start", "end", *LOCATION))
        return Predictions(
            dict(zip(ids, found.best.values())),
            dict(zip(ids, found.nbest.values())),
            found.null_odds and dict(zip(ids, found.null_odds.values())),
        )


class _ChunkWindows(Features):
    """The windows of all the chunks, each assigned to the question that found its chunk."""

    def __init__(self, examples: Sequence[Retrieved], windows: Features) -> None:
        self._examples, self.windows, self.lengths = examples, windows, windows.lengths
        counts = [len(each.hits.request.passages) for each in examples]
        self.example_index = np.repeat(np.arange(len(examples)), counts)[windows.example_index]

    @property
    def examples(self) -> Sequence[Retrieved]:
        return self._examples

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        return self.windows.batch(windows, length, draw)


class Recall(NamedTuple):
    """The percentages of the questions whose first chunk, or any of whose chunks, is right."""

    first: float
    any: float
    questions: int


def recalls(questions: Sequence[Question], found: Sequence[Hits]) -> dict[str, Recall]:
    """Measure how often the answer's text and the question's own passage were retrieved."""
    spans = [pair for pair in zip(questions, found) if pair[0].kind == "span"]
    with_passage = [pair for pair in zip(questions, found) if pair[0].context.strip()]
    kinds = {"answer": (spans, _holds_answer), "passage": (with_passage, _is_of_passage)}
    return {name: _recall(pairs, holds) for name, (pairs, holds) in kinds.items() if pairs}


def describe_recall(questions: Sequence[Question], found: Sequence[Hits], top_k: int) -> list[str]:
    return [
        f"Retrieval: the {name} is in the top {top_k} for {recall.any:.2f}% of "
        f"{recall.questions:,} question(s), and first for {recall.first:.2f}%"
        for name, recall in recalls(questions, found).items()
    ]


def _recall(
    pairs: Sequence[tuple[Question, Hits]], holds: Callable[[str, Question], bool]
) -> Recall:
    rows = [[holds(chunk.text, question) for chunk in hits.chunks] for question, hits in pairs]
    first, anywhere = sum(any(row[:1]) for row in rows), sum(map(any, rows))
    return Recall(100 * first / len(rows), 100 * anywhere / len(rows), len(rows))


def _holds_answer(chunk: str, question: Question) -> bool:
    golds = [_normalised(gold.text) for gold in question.answers or () if gold.start != -1]
    text = _normalised(chunk)
    return any(gold in text for gold in golds if gold)


def _is_of_passage(chunk: str, question: Question) -> bool:
    """Test whether most of the shorter text is in the longer. Either may be the chunk."""
    shorter, longer = sorted([_normalised(chunk), _normalised(question.context)], key=len)
    stretches = [shorter[at : at + _STRETCH] for at in range(0, len(shorter), _STRETCH)]
    return 2 * sum(stretch in longer for stretch in stretches) > len(stretches)


def _normalised(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).casefold().split())
