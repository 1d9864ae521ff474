"""What every file layout is read into."""

from __future__ import annotations

from typing import Any, NamedTuple


class GoldAnswer(NamedTuple):
    """A gold answer as the file states it. `start` is unchecked, and None where there is none."""

    text: str
    start: int | None = None


class Question(NamedTuple):
    """One question on one passage, both exactly as the user wrote them.

    `answers` is empty where the question is unanswerable, and None where it has no labels.
    `source` names the file and record, for messages.
    """

    id: str
    text: str
    context: str
    answers: tuple[GoldAnswer, ...] | None
    source: str = ""


def restored(id_: str, text: str, context: str, answers: Any, source: str) -> Question:
    """A question from its fields, as JSON gives them back."""
    golds = None if answers is None else tuple(map(GoldAnswer._make, answers))
    return Question(id_, text, context, golds, source)
