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
