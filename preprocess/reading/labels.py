"""Find where a gold answer really stands in its passage."""

from __future__ import annotations

from typing import Iterator

from preprocess.files.placing import Placement, place_exactly, place_loosely
from preprocess.reading.examples import VERDICTS, Question


def placements(question: Question) -> Iterator[Placement]:
    """Places for the label, best first: each gold answer as written, then each matched loosely."""
    # A passage may hold the letters of a verdict, as in "NO.5".
    answers = [x for x in question.answers or () if x.text.strip() and x not in VERDICTS]
    for place in (place_exactly, place_loosely):
        for answer in answers:
            found = place(question.context, answer.text, answer.start)
            if found and answer is not answers[0]:
                repair = "the first answer is not in the passage, though another is"
                yield found._replace(repair=repair)
            elif found:
                yield found._replace(repair=found.repair and f"the answer {found.repair}")


def respelled(question: Question) -> list[str]:
    """Typed answers as their passage spells them, which is all that a model can predict.

    Answers that have an offset, or of which any is in the passage as written, need none.
    """
    answers, context = question.answers or (), question.context
    if any(answer.start is not None or answer.text in context for answer in answers):
        return []
    places = (place_loosely(context, each.text, None) for each in answers if each.text.strip())
    return [context[place.start : place.end] for place in places if place]
