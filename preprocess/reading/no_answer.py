"""Words and blanks that a file has in place of an answer."""

from __future__ import annotations

import re
from typing import Sequence

from mrc_base.errors import UserError
from preprocess.files.placing import has_whole_word
from preprocess.files.records import warn_of
from preprocess.reading.examples import GoldAnswer, Question

# QuAC and SubjQA append these to every passage, and mark them as the span.
_APPENDED = ("CANNOTANSWER", "ANSWERNOTFOUND")
# "Na" and "Nan" are a metal and a name, so their case counts.
_MARKER = re.compile(
    r"(?i:none|null|#?n/a|n\.a|<na>|no[ _-]?answer|unanswerable|impossible to answer"
    r"|not (?:answerable|applicable|available|found|given|mentioned|specified|stated))\.?"
    r"|NA|na|nan|NaN|[-\u2013\u2014]+|[无無]答案|(?i:[\[<(]no[ _-]?answer[\]>)])"
)


def without_markers(answers: list[GoldAnswer], context: str) -> list[GoldAnswer]:
    """Drop the words that say "no answer", unless the passage has them as words of its own."""
    spans = [answer for answer in answers if answer.text.strip() not in _APPENDED]
    if 2 * len(spans) <= len(answers):  # as in QuAC's scorer, a tie means no answer
        return []
    return [x for x in spans if not _is_marker(x, context) or has_whole_word(context, x.text)]


def are_markers(answers: list[GoldAnswer], context: str) -> bool:
    return bool(answers) and all(_is_marker(answer, context) for answer in answers)


def _is_marker(answer: GoldAnswer, context: str) -> bool:
    """An offset that is right shows that the word is meant as a span."""
    if not _MARKER.fullmatch(answer.text.strip()):
        return False
    return answer.start is None or not context.startswith(answer.text, answer.start)


def refuse_ambiguous_blanks(questions: Sequence[Question]) -> None:
    """Stop at blank answers. This is for callers whose user has not said what those mean."""
    blank = [question for question in questions if question.blank]
    if blank:
        raise UserError(
            f"{blank[0].source}: the answer is blank, as in {len(blank):,} of {len(questions):,} "
            "questions, which is ambiguous. Give --unanswerable true if they have no answer, or "
            "--unanswerable false if they are not labelled yet."
        )


def with_blanks_resolved(questions: Sequence[Question], unanswerable: bool) -> Sequence[Question]:
    """A blank is "no answer" where a question may have none. Elsewhere it is no label."""
    blank = [question.source for question in questions if question.blank]
    if unanswerable:
        warn_of(
            "questions with a blank answer, taken to have none; if they are not labelled yet, "
            "give --unanswerable false",
            blank,
        )
        return questions
    if len(blank) < len(questions):  # else it is simply a file to predict for
        warn_of(
            "questions with a blank answer, taken as not labelled, so neither trained on nor "
            "scored; if they have no answer, give --unanswerable true",
            blank,
        )
    return [each._replace(answers=None) if each.blank else each for each in questions]
