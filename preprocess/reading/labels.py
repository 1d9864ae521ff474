"""Find where a gold answer really stands in its passage."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterator, NamedTuple

import numpy as np

from preprocess.reading.examples import GoldAnswer, Question
from tokenizations.runs import run_bounds
from tokenizations.words import code_points


class Placement(NamedTuple):
    """A half-open range of characters. `repair` says what was wrong, if anything was."""

    start: int
    end: int
    repair: str = ""
    ambiguous: bool = False


def placements(question: Question) -> Iterator[Placement]:
    """Places for the label, best first: each gold answer as written, then each matched loosely."""
    answers = [answer for answer in question.answers or () if answer.text.strip()]
    for place in (_place_exactly, _place_loosely):
        for answer in answers:
            found = place(question.context, answer)
            if found and answer is not answers[0]:
                repair = "the first answer is not in the passage, though another is"
                yield found._replace(repair=repair)
            elif found:
                yield found


def _place_exactly(context: str, answer: GoldAnswer) -> Placement | None:
    text = answer.text.strip()
    indent = answer.text.index(text)
    stated = _stated_start(context, answer)
    if stated is None:
        start = context.find(text)
        repair = "the answer has no offset"
    elif context.startswith(answer.text, stated):
        start, repair = stated + indent, ""
    else:
        start, cause = _explain(context, text, stated, indent) or _nearest(context, text, stated)
        repair = f"the answer is at character {start}, not {answer.start}{cause}"
    if start < 0:
        return None
    ambiguous = stated is None and context.find(text, start + 1) >= 0
    return Placement(start, start + len(text), repair, ambiguous)


def _place_loosely(context: str, answer: GoldAnswer) -> Placement | None:
    pattern = r"\s+".join(map(re.escape, answer.text.split()))
    spans = [match.span() for match in re.finditer(pattern, context, re.IGNORECASE)]
    if not spans:
        return None
    stated = _stated_start(context, answer)
    start, end = min(spans, key=lambda span: abs(span[0] - (stated or 0)))
    repair = "the answer differs from the passage in case or spacing"
    return Placement(start, end, repair, ambiguous=stated is None and len(spans) > 1)


def _stated_start(context: str, answer: GoldAnswer) -> int | None:
    if answer.start is None or answer.start < 0:
        return None
    return min(answer.start, 4 * len(context))  # no way of counting reaches further


def _explain(context: str, text: str, stated: int, indent: int) -> tuple[int, str] | None:
    """The occurrence that the offset hits exactly when read in some other way, and that way."""
    explained = []
    for cause, offsets in _ways_of_counting(context).items():
        for offset in (stated, stated + indent):
            start = int(np.searchsorted(offsets, offset, side="right")) - 1
            if offsets[start] == offset and context.startswith(text, start):
                explained.append((start, f" ({cause})"))
    return min(explained, key=lambda found: abs(found[0] - stated), default=None)


def _nearest(context: str, text: str, stated: int) -> tuple[int, str]:
    around = (context.rfind(text, 0, stated + len(text)), context.find(text, stated))
    starts = [start for start in around if start >= 0]
    return min(starts, key=lambda start: abs(start - stated), default=-1), ""


@lru_cache(maxsize=1)  # a passage's questions come together
def _ways_of_counting(context: str) -> dict[str, np.ndarray]:
    """For each common mistake, the offset that it gives to every character."""
    codes = code_points(context)
    widths = {
        "spaces round the answer": np.ones_like(codes),
        "counted in UTF-16 units": 1 + (codes > 0xFFFF),
        "counted in UTF-8 bytes": 1 + np.searchsorted([0x7F, 0x7FF, 0xFFFF], codes),
        "carriage returns not counted": codes != ord("\r"),
        "line breaks counted twice": 1 + (codes == ord("\n")),
    }
    return {cause: run_bounds(width) for cause, width in widths.items()}
