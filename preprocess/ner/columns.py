"""Text that has no header: CoNLL's columns, a bare column of words, or a sentence a line."""

from __future__ import annotations

import re
import reprlib
from itertools import chain, islice
from statistics import median
from typing import Iterator, List, NamedTuple, Sequence, Tuple

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.ner.examples import CHINESE, Asked, Sentence, from_words
from preprocess.ner.layout import BLANKS, SEPARATORS, Layout, cells_of, end_in_tags, find_layout
from preprocess.ner.tags import is_tag

Block = List[Tuple[int, str]]  # the lines of a sentence, with their numbers

_DOCUMENT_MARK = "-DOCSTART-"
_LINES_SAMPLED = 5000
_MOST_BYTES_OF_A_WORD = 12  # of the median one: twelve letters, or four Chinese characters
_COMMENT = re.compile(r"# ?[\w.-]+ ?= |#(?:begin|end) document")
_COMMENT_OR_WORD = re.compile(r"#+(?:\s|[\w.-]+[=:])")  # a # with a tag is a word, as in tweets
_WITH_POSITION = re.compile(r"(\d|\D{1,2})\d+")


class _Cut(NamedTuple):
    """A sentence as its file cuts it."""

    words: Sequence[str]
    tags: Sequence[str] | None
    line: int


def lines_end_in_tags(lines: Sequence[str]) -> bool:
    return end_in_tags([cells_of(line, BLANKS) for line in _sample(lines, BLANKS)])


def sentences_in_lines(lines: Sequence[str], name: str, asked: Asked) -> Iterator[Sentence]:
    for separator in SEPARATORS:
        sample = _sample(lines, separator)
        rows = [cells_of(line, separator) for line in sample]
        has_tabs = separator != BLANKS or all("\t" in line for line in sample)
        layout = find_layout(rows, asked, has_tabs, name)
        if layout:
            _tell(layout, name)
            cuts = (_cut(block, layout, separator, name) for block in _blocks(lines, separator))
            return _sentences([cut for cut in cuts if cut.words], name)
    blocks = list(_blocks(lines, BLANKS))
    if _is_column_of_words(blocks):
        bare = [_Cut([x.strip(BLANKS) for _, x in block], None, block[0][0]) for block in blocks]
        return _sentences(bare, name)
    return (Sentence("", line, None, f"{name}, line {n}") for n, line in chain(*blocks))


def _tell(layout: Layout, name: str) -> None:
    if layout.rivals:
        others = " and ".join(str(column + 1) for column in layout.rivals)
        log.warning(f"{name}: {layout}. Column {others} has tags too: choose with --label_column.")
    else:
        log.info(f"{name}: {layout}")


def _sample(lines: Sequence[str], separator: str) -> list[str]:
    """The first lines that are no comments. Where each begins with #, that is a word."""
    first = list(islice(chain.from_iterable(_blocks(lines, separator)), _LINES_SAMPLED))
    sample = [line for _, line in first if not line.startswith("#")]
    marks = [line for line in lines[:1] if line.startswith(_DOCUMENT_MARK)]
    return sample or [line for _, line in first] or marks


def _blocks(lines: Sequence[str], separator: str) -> Iterator[Block]:
    """Blank lines and document marks part the sentences."""
    block = []
    for number, line in enumerate(chain(lines, [""]), 1):
        if line.strip().strip(separator) and not line.startswith(_DOCUMENT_MARK):
            block.append((number, line))
        elif block:
            yield block
            block = []


def _cut(block: Block, layout: Layout, separator: str, name: str) -> _Cut:
    words: list[str] = []
    tags, first = [], 0
    for number, line in block:
        row = cells_of(line, separator)
        tag = layout.tag_in(row)
        if _COMMENT.match(line) or (layout.word and line.startswith("#")):
            continue
        if not words and _COMMENT_OR_WORD.match(line) and not is_tag(tag):
            continue
        if len(row) < max(2, layout.word + 1):
            raise UserError(
                f"{name}, line {number}: {reprlib.repr(line)} needs a word and a tag, as the other "
                "lines have"
            )
        if layout.tag is not None and not is_tag(tag):
            raise UserError(
                f"{name}, line {number}: {reprlib.repr(tag)} is not a tag. With {layout}, each "
                "must be O, or B-, I-, M-, E- or S- and a type. --label_column names another."
            )
        # Files with a character a line give the text's spaces a line too.
        is_indented = len(row) > layout.width
        words.append(next(filter(None, row[layout.word : layout.word + 1 + is_indented]), " "))
        tags.append(tag)
        first = first or number
    return _Cut(words, None if layout.tag is None else tags, first)


def _sentences(cuts: Sequence[_Cut], name: str) -> Iterator[Sentence]:
    has_positions = _has_positions([word for cut in cuts[:_LINES_SAMPLED] for word in cut.words])
    if has_positions:
        log.warning(
            f"{name}: the number after each character, as in {cuts[0].words[0]!r}, is taken for "
            "its place in a word, and dropped"
        )
    for words, tags, line in cuts:
        if has_positions:
            words = list(map(_without_position, words))
        yield from_words("", words, tags, f"{name}, line {line}")


def _has_positions(words: Sequence[str]) -> bool:
    """As in the Weibo corpus. A space has no place in a word, so a few may lack one."""
    placed = list(filter(_WITH_POSITION.fullmatch, words))
    return len(placed) > 0.9 * len(words) and any(map(CHINESE.match, placed))


def _without_position(word: str) -> str:
    found = _WITH_POSITION.fullmatch(word)
    return found[1] if found else word


def _is_column_of_words(blocks: Sequence[Block]) -> bool:
    """Chinese prose has no spaces either, but its lines are longer."""
    words = [line.strip(BLANKS) for block in blocks for _, line in block]
    return (
        len(words) > len(blocks)
        and not any(blank in word for word in words for blank in BLANKS)
        and median(len(word.encode("utf-8", "replace")) for word in words) <= _MOST_BYTES_OF_A_WORD
    )
