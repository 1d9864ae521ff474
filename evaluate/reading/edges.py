"""Correct an answer's edges where the tokens' edges mislead: signs, brackets and punctuation.

A model points at whole tokens, and one token may be `%),`. The scorers ignore most punctuation, so
nothing in training tells it that `18` is not `-18`.
"""

from __future__ import annotations

import re

_OPENING, _CLOSING = "([{（［｛【〔《〈「『", ")]}）］｝】〕》〉」』"
_QUOTES = '"“”„«»'  # single ones are apostrophes too often
_SEPARATORS = ",;:"
_CURRENCIES = "$€£¥₹₩"
_LONGEST_QUOTATION = 200  # characters
# What may be a mark's other half, on each side of it.
_AFTER = {**dict.fromkeys(_OPENING, tuple(_CLOSING)), **dict.fromkeys(_QUOTES, tuple(_QUOTES))}
_BEFORE = {**dict.fromkeys(_CLOSING, tuple(_OPENING)), **dict.fromkeys(_QUOTES, tuple(_QUOTES))}

_BRACKET = re.compile(f"[{re.escape(_OPENING + _CLOSING)}]")
_QUOTE = re.compile(f"[{_QUOTES}]")
_OPEN_QUOTATION = re.compile(rf'(?:[“„«]|(?<![^\s(])")[^{_QUOTES}]*$')
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# Text without spaces shows a sign by the word before it: 为-18 is a value, and 歼-20 a name.
_BEFORE_A_VALUE = (
    f"{re.escape(_OPENING)}{_CURRENCIES}“„«=<>~≈|*,;:，；：、。为為是至到达達约約在于於ぁ-ん"
)
_SIGNED_NUMBER = re.compile(
    rf"""(?: (?<![^\s{_BEFORE_A_VALUE}]) | (?<=\s") )
    (?! (?<=\d{{4}}\ ) . \d{{4}} )  # 1914 -1918
    [-−–－] [{_CURRENCIES}]? \.? \d""",
    re.VERBOSE,
)


def corrected_edges(passage: str, start: int, end: int) -> tuple[int, int]:
    """Trim stray punctuation from a range, and take in its minus sign and closing brackets.

    An answer with no letter or digit only loses the white space around it.
    """
    text = passage[start:end].lstrip()  # some tokenizers make tokens of white space
    start = end - len(text)
    end = start + len(text.rstrip())
    if not _LETTER_OR_DIGIT.search(text):
        return start, end
    unpaired = _unpaired(passage, start, end)
    while start in unpaired or _is_separator(passage[start]):
        start += 1
    while end - 1 in unpaired or _is_separator(passage[end - 1]) or _is_full_stop(passage, end - 1):
        end -= 1
    if start and _SIGNED_NUMBER.match(passage, start - 1):
        start -= 1
    for mark in (passage[place] for place in unpaired if start <= place < end):
        if passage.startswith(_AFTER.get(mark, ()), end):
            end += 1
        elif passage.endswith(_BEFORE.get(mark, ()), 0, start):
            start -= 1
    return start, end


def _unpaired(passage: str, start: int, end: int) -> list[int]:
    """Find the brackets and quotation marks that lack their other half in the range."""
    opened, unopened = [], []
    for found in _BRACKET.finditer(passage, start, end):
        if found[0] in _OPENING:
            opened.append(found.start())
        elif opened:  # of any shape, as in [0, 1)
            opened.pop()
        else:
            unopened.append(found.start())
    # Languages disagree on which mark opens, so only a lone one is known to be unpaired.
    quotes = [found.start() for found in _QUOTE.finditer(passage, start, end)]
    is_lone = len(quotes) == 1 and not _means_inches(passage, quotes[0])
    return [*unopened, *opened, *(quotes if is_lone else ())]


def _means_inches(passage: str, place: int) -> bool:
    """Whether a quotation mark follows a digit, and no quotation is open."""
    before = passage[max(place - _LONGEST_QUOTATION, 0) : place]
    return before[-1:].isdigit() and not _OPEN_QUOTATION.search(before)


def _is_separator(character: str) -> bool:
    return character.isspace() or character in _SEPARATORS


def _is_full_stop(passage: str, place: int) -> bool:
    """Whether this is a sentence's dot. After a letter or digit it may not be, as in U.S."""
    return passage[place] == "." and passage[place - 1] in f"%{_CLOSING}{_QUOTES}"
