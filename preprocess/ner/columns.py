"""Text that is not JSON: CoNLL's columns, a bare column of words, or a sentence a line."""

from __future__ import annotations

import re
import reprlib
from statistics import median
from typing import Iterator, Sequence

from mrc_base.errors import UserError
from preprocess.ner.examples import Sentence, from_words
from preprocess.ner.tags import OUTSIDE, is_tag

_DOCUMENT_MARK = "-DOCSTART-"
_BLANKS = " \t"  # not Unicode's other spaces, which may be words
_LINES_SAMPLED = 1000
_MOST_BYTES_OF_A_WORD = 12  # of the median one: twelve letters, or four Chinese characters


def has_tags(lines: Sequence[str]) -> bool:
    """Whether most lines end in a tag. A lone capital does not count: prose can end in one."""
    rows = [_columns(line) for line in lines[:_LINES_SAMPLED] if line.strip()]
    tags = [row[-1] for row in rows if len(row) > 1 and is_tag(row[-1])]
    prose = sum(len(row) != 1 and row[0] != "#" for row in rows) - len(tags)
    return len(tags) >= prose and any(tag == OUTSIDE or len(tag) > 1 for tag in tags)


def tagged_sentences(lines: Sequence[str], name: str) -> Iterator[Sentence]:
    """The word is in the first column, and the tag in the last."""
    for block in _blocks(lines):
        while block and _is_comment(block[0][1]):
            del block[0]
        if block:
            words, tags = zip(*(_word_and_tag(line, name, number) for number, line in block))
            yield from_words("", words, tags, f"{name}, line {block[0][0]}")


def untagged_sentences(lines: Sequence[str], name: str) -> Iterator[Sentence]:
    blocks = list(_blocks(lines))
    if _is_column_of_words(blocks):
        for block in blocks:
            words = [line.strip(_BLANKS) for _, line in block]
            yield from_words("", words, None, f"{name}, line {block[0][0]}")
    else:
        for block in blocks:
            yield from (Sentence("", line, None, f"{name}, line {n}") for n, line in block)


def _blocks(lines: Sequence[str]) -> Iterator[list[tuple[int, str]]]:
    """The lines of each sentence, with their numbers. Blank lines and document marks part them."""
    block = []
    for number, line in enumerate([*lines, ""], 1):
        if line.strip() and not line.startswith(_DOCUMENT_MARK):
            block.append((number, line))
        elif block:
            yield block
            block = []


def _columns(line: str) -> list[str]:
    return re.split(r"[ \t]*\t[ \t]*" if "\t" in line.strip() else r"[ \t]+", line.rstrip(_BLANKS))


def _is_comment(line: str) -> bool:
    """A # with a tag is a word, as in tweets."""
    return line.startswith("# ") and not is_tag(_columns(line)[-1])


def _word_and_tag(line: str, name: str, number: int) -> tuple[str, str]:
    *before, tag = _columns(line)
    if not before:
        raise UserError(
            f"{name}, line {number}: {reprlib.repr(line)} needs a word and a tag, as the other "
            "lines have"
        )
    if not is_tag(tag):
        raise UserError(
            f"{name}, line {number}: {reprlib.repr(tag)} is not a tag. The last column must be O, "
            "or B-, I-, M-, E- or S- and a type."
        )
    # Files with a character a line give the text's spaces a line too.
    return next(filter(None, before), " "), tag


def _is_column_of_words(blocks: Sequence[Sequence[tuple[int, str]]]) -> bool:
    """Chinese prose has no spaces either, but its lines are longer."""
    words = [line.strip(_BLANKS) for block in blocks for _, line in block]
    return (
        len(words) > len(blocks)
        and not any(blank in word for word in words for blank in _BLANKS)
        and median(len(word.encode("utf-8", "replace")) for word in words) <= _MOST_BYTES_OF_A_WORD
    )
