"""Locate a labelled span in its text, and repair its offset if the file's is wrong."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple, Tuple

import numpy as np

from tokenizations.ragged import row_splits
from tokenizations.words import code_points, is_mark

Range = Tuple[int, int]

UTF_16 = "counted in UTF-16 units"

# Scripts that show no edges of words: Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese.
# Korean has spaces, but joins its particles to the word before.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3040-\u9fff\uac00-\ud7ff\uf900-\ufaff"
    "\uff66-\uffdc\U00020000-\U0003ffff]"
)
_IN_A_NUMBER = re.compile(r"(?<=\d)(?=[.,]?\d)|(?<=\d[.,])(?=\d)")
_AT_A_HYPHEN = re.compile(r"(?<=\w)(?=-\w)|(?<=\w-)(?=\w)")
# Where an edge of a match lies, best first. Joined are "twenty|-one" and "5|km".
_BETWEEN_WORDS, _JOINED, _INSIDE_A_WORD = range(3)

# Each mark as a keyboard has it. One character stands for one, so that offsets hold.
_AS_TYPED = {
    **dict.fromkeys(map(ord, "‘’‚‛′ʼ`´"), "'"),
    **dict.fromkeys(map(ord, "“”„‟″«»「」"), '"'),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"), "-"),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width forms
    ord("。"): ".",
}
_DASH = re.compile(r"(?<=\w)\s*-+\s*(?=\w)")


class Placement(NamedTuple):
    """A half-open range of characters. `repair` says what was wrong, if anything was."""

    start: int
    end: int
    repair: str = ""
    ambiguous: bool = False


def place_exactly(context: str, mention: str, offset: int | None) -> Placement | None:
    """Find the mention as written, without surrounding spaces. A correct offset is kept."""
    text = mention.strip()
    indent = mention.index(text)
    stated = _stated_start(context, offset)
    if stated is not None and context.startswith(mention, stated):
        return Placement(stated + indent, stated + indent + len(text))
    explained = None if stated is None else _miscounted_match(context, text, stated, indent)
    if explained:
        start, cause = explained
        return Placement(start, start + len(text), f"is at character {start}, not {offset}{cause}")
    found = _best(context, _occurrences(context, text), stated)
    if not found:
        return None
    if stated is None and _fit(context, found.start, found.end) == _INSIDE_A_WORD:
        fits = (_fit(context, *each) for each in _matches(context, text))
        if any(fit != _INSIDE_A_WORD for fit in fits):  # "Bank" is "bank", and not "Banker"
            return None
    moved = f"is at character {found.start}, not {offset}"
    return found._replace(repair="has no offset" if stated is None else moved)


def place_loosely(context: str, mention: str, offset: int | None) -> Placement | None:
    """Find a mention that differs in case, spacing, Unicode form or punctuation."""
    for difference, ranges in _loose_matches(context, mention):
        found = _best(context, ranges, _stated_start(context, offset))
        if found:
            return found._replace(repair=f"differs from the passage in {difference}")
    return None


def has_whole_word(context: str, text: str) -> bool:
    """Check whether the text occurs, in any case, with no letter or digit joined to it."""
    return any(
        not (is_in_word(context[start - 1 : start]) or is_in_word(context[end : end + 1]))
        for start, end in _matches(context, text)
    )


def _best(context: str, ranges: Iterable[Range], stated: int | None) -> Placement | None:
    """Choose a match: whole words first, then the nearest to the offset, or else the first."""
    fits = {each: _fit(context, *each) for each in ranges}
    candidates = [each for each in fits if fits[each] != _INSIDE_A_WORD]
    if not candidates:
        anywhere = stated is not None or _UNSPACED.search(context)
        candidates = [each for each in fits if anywhere or _is_most_of_a_word(context, *each)]
    if not candidates:
        return None
    if stated is None:
        return Placement(*min(candidates, key=fits.__getitem__), ambiguous=len(candidates) > 1)
    return Placement(*min(candidates, key=lambda each: abs(each[0] - (stated or 0))))


def _fit(context: str, start: int, end: int) -> int:
    return max(_edge(context, start), _edge(context, end))


def _edge(context: str, at: int) -> int:
    before, after = context[at - 1 : at], context[at : at + 1]
    if _IN_A_NUMBER.match(context, at):
        return _INSIDE_A_WORD
    if is_in_word(before) and is_in_word(after):
        return _INSIDE_A_WORD if before.isdigit() == after.isdigit() else _JOINED
    return _JOINED if _AT_A_HYPHEN.match(context, at) else _BETWEEN_WORDS


def is_in_word(character: str) -> bool:
    """Check for a letter, digit or mark of a script that has spaces between its words."""
    if not character or _UNSPACED.match(character):
        return False
    return character.isalnum() or is_mark(character)


def _is_most_of_a_word(context: str, start: int, end: int) -> bool:
    """Accept most of a word, as "cat" in "cats", but never part of a number."""
    if _IN_A_NUMBER.match(context, start) or _IN_A_NUMBER.match(context, end):
        return False
    left, right, size = start, end, end - start
    while right - left < 2 * size and _edge(context, left) == _INSIDE_A_WORD:
        left -= 1
    while right - left < 2 * size and _edge(context, right) == _INSIDE_A_WORD:
        right += 1
    return right - left < 2 * size


def _occurrences(context: str, text: str) -> Iterator[Range]:
    start = context.find(text)
    while start >= 0:
        yield start, start + len(text)
        start = context.find(text, start + 1)


def _loose_matches(context: str, mention: str) -> Iterator[tuple[str, list[Range]]]:
    """Yield the matches under each kind of difference, strictest first."""
    yield "case or spacing", _matches(context, mention)
    yield "Unicode form", _matches_in_any_form(context, mention)
    context, mention = context.translate(_AS_TYPED), mention.translate(_AS_TYPED).strip()
    bare = mention.lstrip("\"' ").rstrip("\"'.,;:!? ")
    for text in filter(None, dict.fromkeys([mention, bare])):
        yield "punctuation", _found(r"\s*-+\s*".join(map(_pattern, _DASH.split(text))), context)
        yield "punctuation", _matches_in_any_form(context, text)


def _matches(context: str, mention: str) -> list[Range]:
    return _found(_pattern(mention), context)


def _pattern(text: str) -> str:
    return r"\s+".join(map(re.escape, text.split()))


def _found(pattern: str, context: str) -> list[Range]:
    return [match.span() for match in re.finditer(pattern, context, re.IGNORECASE)]


def _matches_in_any_form(context: str, mention: str) -> list[Range]:
    """Match composed and decomposed accents alike, never splitting one from its letter."""
    if mention.isascii():
        return []
    decomposed, origins = _decomposed(context)
    spans = _matches(decomposed, unicodedata.normalize("NFD", mention))
    return [(origins[a], origins[b]) for a, b in spans if a in origins and b in origins]


@lru_cache(maxsize=2)  # a passage as it is, and as it would be typed
def _decomposed(context: str) -> tuple[str, dict[int, int]]:
    """Return the text in NFD, and a map from its letters' offsets to those in `context`."""
    starts = [n for n, letter in enumerate(context) if not (n and unicodedata.combining(letter))]
    edges = [*starts, len(context)]
    letters = [unicodedata.normalize("NFD", context[a:b]) for a, b in zip(edges, edges[1:])]
    return "".join(letters), dict(zip(row_splits(list(map(len, letters))).tolist(), edges))


def _stated_start(context: str, offset: int | None) -> int | None:
    if offset is None or offset < 0:
        return None
    return min(offset, 4 * len(context))  # no way of counting reaches further


def _miscounted_match(context: str, text: str, stated: int, indent: int) -> tuple[int, str] | None:
    """Find the occurrence that the offset hits under another way of counting, and name it."""
    explained = []
    for cause, offsets in offsets_by_convention(context).items():
        for offset in (stated, stated + indent):
            start = int(np.searchsorted(offsets, offset, side="right")) - 1
            if offsets[start] == offset and context.startswith(text, start):
                explained.append((start, f" ({cause})"))
    return min(explained, key=lambda found: abs(found[0] - stated), default=None)


@lru_cache(maxsize=1)  # a passage's questions come together
def offsets_by_convention(context: str) -> dict[str, np.ndarray]:
    """Give every character's offset under each common way of miscounting."""
    codes = code_points(context)
    widths = {
        "spaces round the answer": np.ones_like(codes),
        UTF_16: 1 + (codes > 0xFFFF),
        "counted in UTF-8 bytes": 1 + np.searchsorted([0x7F, 0x7FF, 0xFFFF], codes),
        "carriage returns not counted": codes != ord("\r"),
        "line breaks counted twice": 1 + (codes == ord("\n")),
    }
    return {cause: row_splits(width) for cause, width in widths.items()}
