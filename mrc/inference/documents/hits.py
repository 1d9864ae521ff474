"""The pieces that were found for a question, and the way from an answer in them to its file."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import NamedTuple

from mrc.tasks.reading.requests import Answer, Request


class Piece(NamedTuple):
    file: str
    record: str | None  # the place of its passage in a data file; None in a text file
    start: int  # in the file's text, or in that passage
    text: str


@dataclass(frozen=True)
class DocumentAnswer(Answer):
    """`start` and `end` are in the text of `file`, or in the passage of its `record`.

    `context` is the piece that was read, which begins at `context_start`, and `passage` its rank.
    """

    file: str | None = None
    record: str | None = None
    context: str = ""
    context_start: int = 0


class Hits(NamedTuple):
    question: str
    pieces: list[Piece]  # best first
    scores: list[float]  # BM25's

    @property
    def request(self) -> Request:
        """A reader is often sure of an answer in the wrong piece, so BM25's opinion counts too."""
        passages = [piece.text for piece in self.pieces] or [""]
        return Request(self.question, passages, [self.scores[0] - each for each in self.scores])

    def located(self, answer: Answer) -> DocumentAnswer:
        """`answer` is one to `request`."""
        if answer.passage is None:
            return DocumentAnswer(*astuple(answer))
        file, record, start, text = self.pieces[answer.passage]
        in_file = answer.text, start + answer.start, start + answer.end
        return DocumentAnswer(
            *in_file, answer.probability, answer.passage, file, record, text, start
        )
