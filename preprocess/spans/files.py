"""Read questions whose answers are parts of one answer."""

from __future__ import annotations

from collections import defaultdict
from typing import Iterator, Sequence

from mrc_base.files import PathLike
from preprocess.files.records import warn_of
from preprocess.reading.answers import with_blanks_resolved
from preprocess.reading.examples import UNKNOWN, Question
from preprocess.reading.fields import Columns
from preprocess.reading.files import read_questions

_JOINED = "questions that repeat an earlier one with another answer, and are joined to it"


def read_with_parts(
    paths: Sequence[PathLike], encoding: str | None, columns: Columns, blanks: bool
) -> list[Question]:
    """Read any layout of questions. `blanks` says that a blank answer means that there is none."""
    questions = with_blanks_resolved(read_questions(paths, encoding, columns=columns), blanks)
    return _with_parts_joined(list(map(_without_empty_answers, questions)))


def _without_empty_answers(question: Question) -> Question:
    answers = question.answers and tuple(each for each in question.answers if each != UNKNOWN)
    return question._replace(answers=answers)


def _with_parts_joined(questions: Sequence[Question]) -> list[Question]:
    """Merge a question that is asked once for each part, as in CUAD's training file.

    Apart, each copy would teach that the other parts are no answer.
    """
    merged, joined = {}, {}
    for question, later in joined_copies(questions):
        merged[question.id] = question
        joined.update({each.id: each.source for each in later})
    warn_of(_JOINED, list(joined.values()))
    return [merged.get(each.id, each) for each in questions if each.id not in joined]


def joined_copies(questions: Sequence[Question]) -> Iterator[tuple[Question, list[Question]]]:
    """Find each question whose later copies add answers. Yield it with all, and those copies."""
    copies: dict[tuple[str, str], list[Question]] = defaultdict(list)
    for each in questions:
        if each.answers:
            copies[each.text, each.context].append(each)
    for first, *later in copies.values():
        if any(set(each.answers or ()) != set(first.answers or ()) for each in later):
            parts = dict.fromkeys(x for each in (first, *later) for x in each.answers or ())
            yield first._replace(answers=tuple(parts)), later
