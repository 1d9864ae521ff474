"""Run a tokenizer over many texts, and give each token its range in the untouched text."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import tokenizers

from tokenizations.ragged import ragged_range, row_splits
from tokenizations.words import is_mark, split_words, where_characters

# Runs of plain spaces stay, since published readers were trained and are scored with them.
_LINE_BREAK = re.compile(r"(?<!\s)\s*[\t\n\v\f\r\x85\u2028\u2029]\s*")


class Tokens(NamedTuple):
    """The tokens of several texts, end to end. Text i has rows `bounds[i]` to `bounds[i + 1]`.

    No range begins or ends with white space, so that of a token of spaces is empty. The tokens
    that share a character, as its bytes do, each have it whole.
    """

    ids: np.ndarray  # [tokens]
    ranges: np.ndarray  # [tokens, 2]: half-open, in characters of the token's own text
    bounds: np.ndarray  # [texts + 1]


def encode_whole(backend: tokenizers.Tokenizer, texts: list[str]) -> Tokens:
    # Not encode_batch: its threads make every later fork print a warning.
    encodings = [backend.encode(text) for text in texts]
    ids = np.array([index for each in encodings for index in each.ids], np.int32)
    offsets = np.array([pair for each in encodings for pair in each.offsets], np.int64)
    counts = [len(each) for each in encodings]
    shifts = np.repeat(_text_starts(texts)[:-1], counts)[:, None]
    joined, ranges = " ".join(texts), offsets.reshape(-1, 2) + shifts
    _cover_stripped_marks(joined, ranges)
    _trim_spaces(joined, ranges)
    return Tokens(ids, (ranges - shifts).astype(np.int32), row_splits(counts))


def encode_joining_lines(backend: tokenizers.Tokenizer, texts: list[str]) -> Tokens:
    """Encode each text as one line, with ranges in the original text."""
    joined = list(map(on_one_line, texts))
    tokens = encode_whole(backend, joined)
    for text, line, first, stop in zip(texts, joined, tokens.bounds, tokens.bounds[1:]):
        if len(line) < len(text):
            kept = np.ones(len(text) + 1, bool)
            for found in _LINE_BREAK.finditer(text):
                kept[found.start() + len(_replacement(found)) : found.end()] = False
            places, (starts, ends) = np.flatnonzero(kept), tokens.ranges[first:stop].T
            moved_ends = np.where(starts < ends, places[ends - 1] + 1, places[starts])
            tokens.ranges[first:stop] = np.column_stack([places[starts], moved_ends])
    return tokens


def on_one_line(text: str) -> str:
    """Replace each line break or tab, and the white space around it, with one space."""
    return _LINE_BREAK.sub(_replacement, text)


def _replacement(line_break: re.Match[str]) -> str:
    return " " if line_break.start() > 0 and line_break.end() < len(line_break.string) else ""


def encode_by_word(backend: tokenizers.Tokenizer, texts: list[str]) -> Tokens:
    """Encode each distinct word once. The tokenizer must split where `split_words` does."""
    joined = " ".join(texts)
    words = split_words(joined)
    encoding = backend.encode(" ".join(words.distinct))
    offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)
    lexicon = _split_by_text(words.distinct, np.array(encoding.ids, np.int32), offsets)
    counts = np.diff(lexicon.bounds)[words.kinds]
    rows = np.repeat(lexicon.bounds[words.kinds], counts) + ragged_range(counts)
    ranges = lexicon.ranges.take(rows, axis=0) + np.repeat(words.starts, counts)[:, None]
    _cover_stripped_marks(joined, ranges)
    return _split_by_text(texts, lexicon.ids[rows], ranges)


def _cover_stripped_marks(text: str, ranges: np.ndarray) -> None:
    """Extend ranges over stripped accents, so that no answer parts one from its letter."""
    marks = where_characters(text, is_mark)
    if marks.any():
        ends, next_starts = ranges[:, 1], np.r_[ranges[:, 0], len(text)][1:]
        before_gap = ends < next_starts
        stops = np.r_[np.flatnonzero(~marks), len(text)]
        past_marks = stops[np.searchsorted(stops, ends[before_gap])]
        ends[before_gap] = np.minimum(past_marks, next_starts[before_gap])


def _trim_spaces(text: str, ranges: np.ndarray) -> None:
    solid = np.r_[-1, np.flatnonzero(~where_characters(text, str.isspace)), len(text)]
    first, last = np.searchsorted(solid, ranges.T) - [[0], [1]]
    trimmed = np.stack([solid[first], solid[last] + 1], axis=1)
    ranges[:] = np.where((first <= last)[:, None], trimmed, ranges[:, 1:])


def _text_starts(texts: list[str]) -> np.ndarray:
    return row_splits([len(text) + 1 for text in texts])


def _split_by_text(texts: list[str], ids: np.ndarray, ranges: np.ndarray) -> Tokens:
    """Split the tokens of `" ".join(texts)` into those of each text."""
    text_starts = _text_starts(texts)
    bounds = np.searchsorted(ranges[:, 0], text_starts)
    own_ranges = ranges - np.repeat(text_starts[:-1], np.diff(bounds))[:, None]
    return Tokens(ids, own_ranges.astype(np.int32), bounds)
