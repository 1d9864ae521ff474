"""Score the retrieval apart from the reading: how often what was needed was among the pieces."""

from __future__ import annotations

import unicodedata
from typing import Callable, NamedTuple, Sequence

from mrc.inference.documents.hits import Hits
from preprocess.reading.examples import Question

_STRETCH = 20  # characters: two passages seldom share many such by chance


class Recall(NamedTuple):
    """The percentages of the questions for which the first piece, or any, was what they need."""

    first: float
    any: float
    questions: int


def recalls(questions: Sequence[Question], found: Sequence[Hits]) -> dict[str, Recall]:
    """Of the answer's text and of the question's own passage, where questions have them."""
    spans = [pair for pair in zip(questions, found) if pair[0].kind == "span"]
    with_passage = [pair for pair in zip(questions, found) if pair[0].context.strip()]
    kinds = {"answer": (spans, _holds_answer), "passage": (with_passage, _is_of_passage)}
    return {name: _recall(pairs, holds) for name, (pairs, holds) in kinds.items() if pairs}


def describe_recall(questions: Sequence[Question], found: Sequence[Hits], pieces: int) -> list[str]:
    return [
        f"Retrieval: the {name} is in the top {pieces} for {recall.any:.2f}% of "
        f"{recall.questions:,} question(s), and first for {recall.first:.2f}%"
        for name, recall in recalls(questions, found).items()
    ]


def _recall(
    pairs: Sequence[tuple[Question, Hits]], holds: Callable[[str, Question], bool]
) -> Recall:
    rows = [[holds(piece.text, question) for piece in hits.pieces] for question, hits in pairs]
    first, anywhere = sum(any(row[:1]) for row in rows), sum(map(any, rows))
    return Recall(100 * first / len(rows), 100 * anywhere / len(rows), len(rows))


def _holds_answer(piece: str, question: Question) -> bool:
    golds = [_folded(gold.text) for gold in question.answers or () if gold.start != -1]
    text = _folded(piece)
    return any(gold in text for gold in golds if gold)


def _is_of_passage(piece: str, question: Question) -> bool:
    """A piece may be a part of the passage, or hold it and more: most of the shorter is shared."""
    shorter, longer = sorted([_folded(piece), _folded(question.context)], key=len)
    stretches = [shorter[at : at + _STRETCH] for at in range(0, len(shorter), _STRETCH)]
    return 2 * sum(stretch in longer for stretch in stretches) > len(stretches)


def _folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).casefold().split())
