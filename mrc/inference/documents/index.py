"""Search documents for the few chunks that a reader should read: by BM25, and then a reranker."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Callable, NamedTuple, Sequence

import numpy as np

from mrc.inference.documents.chunks import Chunk
from mrc.inference.documents.files import Skipped, describe_skipped, find_files
from mrc.inference.documents.formats import FORMATS
from mrc.inference.documents.language import ENGLISH, TERSE, is_english
from mrc.inference.documents.store import open_index
from mrc.inference.documents.terms import Terms
from mrc.tasks.reading.requests import Answer, Request, checked_request
from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files
from mrc_base.log import log, warn_once
from preprocess.files.opening import printable_name

CHUNKS = 5  # that are read for a question without a reranker, unless --pieces is given

# These were chosen on questions of SQuAD's dev set that the benchmark does not ask.
_RERANKED, _LEAST_SHARE = 10, 0.6  # so many chunks at most, with this share of BM25's best score
_BM25_WEIGHT = 0.3  # beside the reranker's logit
_READ, _MARGIN = 2, 5.0  # so many at most, with a score this close to the best
_IRRELEVANT = -5.0  # a best logit under this means that no chunk has the answer

_CAUSES_SHOWN = 5  # in an error


@dataclass(frozen=True)
class DocumentAnswer(Answer):
    """An answer whose `start` and `end` are in `file`, or in the passage of its `record`.

    `context` is the chunk that was read, and `passage` its rank. The answer lies in it at
    `start - context_start`.
    """

    file: str | None = None
    record: str | None = None
    context: str = ""
    context_start: int = 0
    page: int | None = None  # of a PDF, from 1
    heading: str | None = None  # the nearest above it


LOCATION = ("file", "record", "context", "context_start", "page", "heading")


class Hits(NamedTuple):
    """The chunks that were found for a question."""

    question: str
    chunks: list[Chunk]  # best first
    scores: list[float]
    is_irrelevant: bool = False  # chunks were found, and the reranker rejected them all

    @property
    def request(self) -> Request:
        """The question with its chunks as passages, each penalised by its lower score.

        A reader is often sure of an answer in the wrong chunk.
        """
        passages = [chunk.with_subject for chunk in self.chunks]
        handicaps = [self.scores[0] - each for each in self.scores]
        subjects = [len(whole) - len(x.text) for whole, x in zip(passages, self.chunks)]
        return Request(self.question, passages or [""], handicaps, subjects)

    def locate(self, answer: Answer) -> DocumentAnswer:
        """Find where an answer to `request` lies in its file."""
        if answer.passage is None:
            return DocumentAnswer(*astuple(answer))
        chunk = self.chunks[answer.passage]
        subject = len(chunk.with_subject) - len(chunk.text)
        first, last = answer.start - subject, answer.end - subject - 1
        start = chunk.in_file(first)
        return DocumentAnswer(
            answer.text,
            start,
            chunk.in_file(last) + 1,
            answer.probability,
            answer.passage,
            chunk.file,
            chunk.record,
            chunk.text,
            start - first,
            chunk.page_at(first),
            chunk.heading,
        )


class Reranking(NamedTuple):
    score: Callable[[str, Sequence[str]], np.ndarray]  # a logit for a question with each text
    only_english: bool = True
    abstains: bool = True


class Documents:
    """Finds the likeliest chunks for a question: `top_k`, if it is given. Threads may share it."""

    def __init__(
        self,
        paths: Sequence[PathLike],
        top_k: int | None = None,
        encoding: str | None = None,
        cache_dir: PathLike | None = None,
    ) -> None:
        self.reranking: Reranking | None = None
        self._asked_for, self._terms = top_k, Terms()
        files, self.skipped = find_files(paths)
        self.files = list(map(printable_name, files))
        if not files:
            raise _nothing_to_search(paths, f"has no such file: {' '.join(FORMATS)}", self.skipped)
        self._index = open_index(paths, files, self._terms, encoding, cache_dir)
        self.skipped += self._index.skipped(self.files)
        if not self._index.numbers:
            raise _nothing_to_search(self.files, "no words to search", self.skipped)
        for line in describe_skipped(self.skipped):
            warn_once(line)
        notes = self._index.notes
        self.languages = {x: note.language for x, note in zip(self.files, notes) if note.language}
        log.info(f"documents: {len(self):,} chunk(s) in {len(self.languages):,} file(s)")

    def __len__(self) -> int:
        return int(self._index.arrays["is_first"].sum())

    @property
    def are_english(self) -> bool:
        return set(self.languages.values()) <= {ENGLISH, TERSE}

    @property
    def top_k(self) -> int:
        """The most chunks that are read for a question."""
        reranks_all = self.reranking and (self.are_english or not self.reranking.only_english)
        return self._asked_for or (_READ if reranks_all else CHUNKS)

    def search(self, question: str, may_abstain: bool | None = None) -> Hits:
        """Rank the chunks that share a term with the question. The earlier one wins a tie."""
        checked_request((question, ""))
        count, reranking = self._asked_for or CHUNKS, self.reranking
        chunks, scores = self._by_bm25(question, max(count, _RERANKED) if reranking else count)
        if reranking and chunks:
            rivals = max(self._asked_for or 1, int((scores >= _LEAST_SHARE * scores[0]).sum()))
            if not reranking.only_english or is_english(question, chunks[:rivals]):
                abstains = reranking.abstains if may_abstain is None else may_abstain
                logits = reranking.score(question, [x.with_subject for x in chunks[:rivals]])
                if abstains and logits.max() < _IRRELEVANT:
                    return Hits(question, [], [], is_irrelevant=True)
                return self._reranked(question, chunks, scores[:rivals], logits)
        return Hits(question, chunks[:count], scores[:count].tolist())

    def _by_bm25(self, question: str, count: int) -> tuple[list[Chunk], np.ndarray]:
        scores = self._index.scores(self._terms(question))
        last = min(count, len(scores))
        rivals = np.flatnonzero((scores >= np.partition(scores, -last)[-last]) & (scores > 0))
        best = rivals[np.argsort(-scores[rivals], kind="stable")[:last]]
        return [self._index.chunk(number, self.files) for number in best], scores[best]

    def _reranked(
        self, question: str, chunks: Sequence[Chunk], bm25: np.ndarray, logits: np.ndarray
    ) -> Hits:
        scores = logits + _BM25_WEIGHT * bm25
        count = self._asked_for or min(_READ, int((scores >= scores.max() - _MARGIN).sum()))
        best = np.argsort(-scores, kind="stable")[:count]
        return Hits(question, [chunks[n] for n in best], scores[best].tolist())


def _nothing_to_search(
    paths: Sequence[PathLike], problem: str, skipped: Sequence[Skipped]
) -> UserError:
    lines = [f"{name_files(list(map(printable_name, paths)))}: {problem}"]
    causes = describe_skipped(skipped, briefly=True)
    lines += [f"  {line}" for line in causes[:_CAUSES_SHOWN]]
    if len(causes) > _CAUSES_SHOWN:
        lines.append(f"  and {len(causes) - _CAUSES_SHOWN:,} more causes")
    return UserError("\n".join(lines))
