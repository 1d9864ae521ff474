"""Cut text, with numpy, at the places that no BERT token can cross.

The `tokenizers` library then has to see each distinct word only once, which is several times
faster than showing it the running text.
"""

from __future__ import annotations

import string
import sys
import unicodedata
from typing import Callable, NamedTuple

import numpy as np

_SPACES = [ord(space) for space in " \t\n\r"]
# No square brackets: they belong to special tokens such as [SEP].
_PUNCTUATION = [ord(mark) for mark in "!\"'(),-./:;?，。、；：？！（）《》「」“”"]
_FIRST_IDEOGRAPH, _LAST_IDEOGRAPH = 0x4E00, 0x9FFF
_CODE_POINTS = sys.maxunicode + 1


class Words(NamedTuple):
    """Word i of the text is `distinct[kinds[i]]`, and begins at character `starts[i]`."""

    distinct: list[str]
    kinds: np.ndarray
    starts: np.ndarray


def split_words(text: str) -> Words:
    """Split into common ideographs, punctuation marks, and runs of other non-spaces."""
    codes = code_points(text)
    ideograph = (codes >= _FIRST_IDEOGRAPH) & (codes <= _LAST_IDEOGRAPH)
    alone = ideograph | np.isin(codes, _PUNCTUATION)
    starts, ends = _word_bounds(alone, np.isin(codes, _SPACES))

    is_long = ends - starts > 1
    single_codes = codes[starts[~is_long]]
    alphabet = _alphabet(single_codes)
    kind_of_code = np.zeros(_CODE_POINTS, np.int32)
    kind_of_code[alphabet] = np.arange(len(alphabet))
    kind_of = {chr(code): kind for kind, code in enumerate(alphabet.tolist())}

    kinds = np.empty(len(starts), np.int64)
    kinds[~is_long] = kind_of_code[single_codes]
    kinds[is_long] = [
        kind_of.setdefault(text[start:end], len(kind_of))
        for start, end in zip(starts[is_long].tolist(), ends[is_long].tolist())
    ]
    return Words(list(kind_of), kinds, starts)


def word_ranges(text: str) -> list[tuple[int, int]]:
    """Find BERT's words: each ideograph and punctuation mark, and each run of other text."""
    alone = where_characters(text, _stands_alone)
    starts, ends = _word_bounds(alone, where_characters(text, str.isspace))
    return list(zip(starts.tolist(), ends.tolist()))


def _word_bounds(alone: np.ndarray, spaces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    in_run = ~alone & ~spaces
    starts = np.flatnonzero(alone | (in_run & ~np.r_[False, in_run[:-1]]))
    return starts, np.flatnonzero(alone | (in_run & ~np.r_[in_run[1:], False])) + 1


def where_characters(text: str, test: Callable[[str], bool]) -> np.ndarray:
    """Test every character, calling `test` once for each distinct one."""
    codes = code_points(text)
    passing = [code for code in _alphabet(codes).tolist() if test(chr(code))]
    return np.isin(codes, passing) if passing else np.zeros(len(codes), bool)


def is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def _stands_alone(character: str) -> bool:
    is_punctuation = character in string.punctuation or unicodedata.category(character)[0] == "P"
    return is_punctuation or _FIRST_IDEOGRAPH <= ord(character) <= _LAST_IDEOGRAPH


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


def _alphabet(codes: np.ndarray) -> np.ndarray:
    # Counting takes time with the highest code, however short the text.
    return np.unique(codes) if len(codes) < 1000 else np.flatnonzero(np.bincount(codes))
