"""Find where a marked piece of text really stands, whatever offset its file gives."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tokenizations.runs import run_bounds
from tokenizations.words import code_points

UTF_16 = "counted in UTF-16 units"


class Placement(NamedTuple):
    """A half-open range of characters. `repair` says what was wrong, if anything was."""

    start: int
    end: int
    repair: str = ""
    ambiguous: bool = False


def place_exactly(context: str, mention: str, offset: int | None) -> Placement | None:
    """The range leaves out any spaces round the mention."""
    text = mention.strip()
    indent = mention.index(text)
    stated = _stated_start(context, offset)
    if stated is None:
        start = context.find(text)
        repair = "has no offset"
    elif context.startswith(mention, stated):
        start, repair = stated + indent, ""
    else:
        start, cause = _explain(context, text, stated, indent) or _nearest(context, text, stated)
        repair = f"is at character {start}, not {offset}{cause}"
    if start < 0:
        return None
    ambiguous = stated is None and context.find(text, start + 1) >= 0
    return Placement(start, start + len(text), repair, ambiguous)


def place_loosely(context: str, mention: str, offset: int | None) -> Placement | None:
    spans, difference = _matches(context, mention), "case or spacing"
    if not spans:
        spans, difference = _matches_in_any_form(context, mention), "Unicode form"
    if not spans:
        return None
    stated = _stated_start(context, offset)
    start, end = min(spans, key=lambda span: abs(span[0] - (stated or 0)))
    repair = f"differs from the passage in {difference}"
    return Placement(start, end, repair, ambiguous=stated is None and len(spans) > 1)


def _matches(context: str, mention: str) -> list[tuple[int, int]]:
    pattern = r"\s+".join(map(re.escape, mention.split()))
    return [match.span() for match in re.finditer(pattern, context, re.IGNORECASE)]


def _matches_in_any_form(context: str, mention: str) -> list[tuple[int, int]]:
    """An accent may be part of its letter or follow it. No match parts the two."""
    if mention.isascii():
        return []
    decomposed, origins = _decomposed(context)
    spans = _matches(decomposed, unicodedata.normalize("NFD", mention))
    return [(origins[a], origins[b]) for a, b in spans if a in origins and b in origins]


@lru_cache(maxsize=1)
def _decomposed(context: str) -> tuple[str, dict[int, int]]:
    """The text in NFD, and where each of its letters begins in `context`."""
    starts = [n for n, letter in enumerate(context) if not (n and unicodedata.combining(letter))]
    edges = [*starts, len(context)]
    letters = [unicodedata.normalize("NFD", context[a:b]) for a, b in zip(edges, edges[1:])]
    return "".join(letters), dict(zip(run_bounds(list(map(len, letters))).tolist(), edges))


def _stated_start(context: str, offset: int | None) -> int | None:
    if offset is None or offset < 0:
        return None
    return min(offset, 4 * len(context))  # no way of counting reaches further


def _explain(context: str, text: str, stated: int, indent: int) -> tuple[int, str] | None:
    """The occurrence that the offset hits exactly when read in some other way, and that way."""
    explained = []
    for cause, offsets in ways_of_counting(context).items():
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
def ways_of_counting(context: str) -> dict[str, np.ndarray]:
    """For each common mistake, the offset that it gives to every character."""
    codes = code_points(context)
    widths = {
        "spaces round the answer": np.ones_like(codes),
        UTF_16: 1 + (codes > 0xFFFF),
        "counted in UTF-8 bytes": 1 + np.searchsorted([0x7F, 0x7FF, 0xFFFF], codes),
        "carriage returns not counted": codes != ord("\r"),
        "line breaks counted twice": 1 + (codes == ord("\n")),
    }
    return {cause: run_bounds(width) for cause, width in widths.items()}
