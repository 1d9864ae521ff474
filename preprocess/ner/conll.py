"""Read text that has no header: CoNLL's columns, one word a line, or one sentence a line."""

from __future__ import annotations

import csv
import re
import reprlib
from itertools import chain, islice, zip_longest
from statistics import median
from typing import Iterator, List, NamedTuple, Sequence, Tuple

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.ner.examples import CHINESE, Sentence, TagColumns, from_words
from preprocess.ner.tags import OUTSIDE, is_tag, parse

Block = List[Tuple[int, str]]  # the lines of a sentence, with their numbers

_DOCUMENT_MARK = "-DOCSTART-"
_LINES_SAMPLED = 5000
_MOST_BYTES_OF_A_WORD = 12  # of the median one: twelve letters, or four Chinese characters
_COMMENT = re.compile(r"# ?[\w.-]+ ?= |#(?:begin|end) document")
_COMMENT_OR_WORD = re.compile(r"#+(?:\s|[\w.-]+[=:])")  # a # with a tag is a word, as in tweets
_WITH_POSITION = re.compile(r"(\d|\D{1,2})\d+")

BLANKS = " \t"  # not Unicode's other spaces, which may be words
SEPARATORS = (BLANKS, ",", ";", "|")

Row = Sequence[str]

_LAST = -1
_MOST_COLUMNS = 64
_NUMBER = re.compile(r"\d+(?:[-.]\d+)?[.):]?")
# These take in misspelled tags, so that such a file is refused and not read as prose.
_LIKE_OUTSIDE = {OUTSIDE, "o", "0"}
_LIKE_TYPED = re.compile(r"[BIMESLU][-_].+|.+[-_][BIES]", re.IGNORECASE)
_PHRASES = {
    "NP",
    "VP",
    "PP",
    "ADJP",
    "ADVP",
    "SBAR",
    "PRT",
    "CONJP",
    "INTJ",
    "LST",
    "NC",
    "VC",
    "PC",
}


class _RawSentence(NamedTuple):
    """A sentence's words and tags, as its file splits it."""

    words: Sequence[str]
    tags: Sequence[str] | None
    line: int


def lines_end_in_tags(lines: Sequence[str]) -> bool:
    return end_in_tags([cells_of(line, BLANKS) for line in _sample(lines, BLANKS)])


def sentences_in_lines(lines: Sequence[str], name: str, asked: TagColumns) -> Iterator[Sentence]:
    for separator in SEPARATORS:
        sample = _sample(lines, separator)
        rows = [cells_of(line, separator) for line in sample]
        has_tabs = separator != BLANKS or all("\t" in line for line in sample)
        layout = find_layout(rows, asked, has_tabs, name)
        if layout:
            _log_layout(layout, name)
            raws = (
                _parse_block(block, layout, separator, name) for block in _blocks(lines, separator)
            )
            return _sentences([raw for raw in raws if raw.words], name)
    blocks = list(_blocks(lines, BLANKS))
    if _is_column_of_words(blocks):
        bare = [
            _RawSentence([x.strip(BLANKS) for _, x in block], None, block[0][0]) for block in blocks
        ]
        return _sentences(bare, name)
    return (Sentence("", line, None, f"{name}, line {n}") for n, line in chain(*blocks))


def _log_layout(layout: Layout, name: str) -> None:
    if layout.rivals:
        others = " and ".join(str(column + 1) for column in layout.rivals)
        log.warning(f"{name}: {layout}. Column {others} has tags too: choose with --label_column.")
    else:
        log.info(f"{name}: {layout}")


def _sample(lines: Sequence[str], separator: str) -> list[str]:
    """Take the first lines that are not comments. If all begin with #, that is a word."""
    first = list(islice(chain.from_iterable(_blocks(lines, separator)), _LINES_SAMPLED))
    sample = [line for _, line in first if not line.startswith("#")]
    marks = [line for line in lines[:1] if line.startswith(_DOCUMENT_MARK)]
    return sample or [line for _, line in first] or marks


def _blocks(lines: Sequence[str], separator: str) -> Iterator[Block]:
    """Split lines into sentences, at blank lines and document marks."""
    block = []
    for number, line in enumerate(chain(lines, [""]), 1):
        if line.strip().strip(separator) and not line.startswith(_DOCUMENT_MARK):
            block.append((number, line))
        elif block:
            yield block
            block = []


def _parse_block(block: Block, layout: Layout, separator: str, name: str) -> _RawSentence:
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
    return _RawSentence(words, None if layout.tag is None else tags, first)


def _sentences(raws: Sequence[_RawSentence], name: str) -> Iterator[Sentence]:
    has_positions = _has_positions([word for raw in raws[:_LINES_SAMPLED] for word in raw.words])
    if has_positions:
        log.warning(
            f"{name}: the number after each character, as in {raws[0].words[0]!r}, is taken for "
            "its place in a word, and dropped"
        )
    for words, tags, line in raws:
        if has_positions:
            words = list(map(_without_position, words))
        yield from_words("", words, tags, f"{name}, line {line}")


def _has_positions(words: Sequence[str]) -> bool:
    """Detect the number after each character in the Weibo corpus. Spaces may lack one."""
    placed = list(filter(_WITH_POSITION.fullmatch, words))
    return len(placed) > 0.9 * len(words) and any(map(CHINESE.match, placed))


def _without_position(word: str) -> str:
    found = _WITH_POSITION.fullmatch(word)
    return found[1] if found else word


def _is_column_of_words(blocks: Sequence[Block]) -> bool:
    """Detect one word a line. Chinese prose has no spaces either, but longer lines."""
    words = [line.strip(BLANKS) for block in blocks for _, line in block]
    return (
        len(words) > len(blocks)
        and not any(blank in word for word in words for blank in BLANKS)
        and median(len(word.encode("utf-8", "replace")) for word in words) <= _MOST_BYTES_OF_A_WORD
    )


class Layout(NamedTuple):
    """The columns of a CoNLL file, counted from 0."""

    word: int
    tag: int | None
    width: int = 0  # of a row whose word and type hold no space
    is_even: bool = True  # no row outside an entity is wider
    rivals: Sequence[int] = ()  # other columns that could be the tags

    def tag_in(self, row: Row) -> str:
        """Extract a row's tag. The row is wider than the rest if its word or type holds a space."""
        if self.tag in (None, _LAST):
            return row[-1]
        first = self.tag or 0
        end = max(len(row) - self.width + first + 1, 1)
        own, shifted = "".join(row[first : first + 1]), row[end - 1]
        if not is_tag(own) or (len(row) > self.width and _is_plain(shifted)):
            return shifted
        return " ".join(row[first:end]) if self.is_even and end > first and len(own) > 1 else own

    def __str__(self) -> str:
        tags = "the last" if self.tag == _LAST else f"column {(self.tag or 0) + 1}"
        return f"words from column {self.word + 1}, " + (
            f"tags from {tags}" if self.tag else "no tags"
        )


def cells_of(line: str, separator: str) -> list[str]:
    if separator != BLANKS:
        try:
            return [cell.strip(BLANKS) for cell in next(csv.reader([line], delimiter=separator))]
        except csv.Error:
            return [line]
    if "\t" in line.strip():
        return re.split(r"[ \t]*\t[ \t]*", line.rstrip(BLANKS))
    cells = re.split(r"[ \t]+", line.rstrip(BLANKS))
    return cells[1:] if len(cells) > 2 and not cells[0] else cells  # an indent is no word


def end_in_tags(rows: Sequence[Row]) -> bool:
    """Check that most rows end in a tag. A lone capital does not count: prose can end in one."""
    tags = [row[-1] for row in rows if len(row) > 1 and is_tag(row[-1])]
    prose = sum(len(row) != 1 for row in rows) - len(tags)
    return len(tags) >= prose and any(map(_is_plain, tags))


def find_layout(rows: Sequence[Row], asked: TagColumns, has_tabs: bool, name: str) -> Layout | None:
    """Detect the columns. Return None for prose, even if the model's saved flags name some."""
    columns = list(zip_longest(*(row[:_MOST_COLUMNS] for row in rows), fillvalue=""))
    tagged = {n: cells for n, cells in enumerate(columns) if n and _are_mostly_tags(cells)}
    # Types without a prefix are no tags, but the file must be told so, and not read as prose.
    has_types = len(rows) > 2 and len(columns) > 1 and OUTSIDE in columns[-1] and all(columns[-1])
    if not (has_types or end_in_tags(rows) or any(map(_are_surely_tags, tagged.values()))):
        is_numbered = has_tabs and len(columns) > 1 and _numbers_words(columns[0], columns[1])
        return Layout(_column_index(asked.words, columns, name) or 1, None) if is_numbered else None
    if OUTSIDE in columns[-1]:
        tagged[len(columns) - 1] = columns[-1]
    ranks = {n: _rank(cells) for n, cells in tagged.items()}
    best = [n for n in ranks if ranks[n] == max(ranks.values())] or [_LAST]
    tag, word = (_column_index(each, columns, name) for each in (asked.labels, asked.words))
    if tag is None:
        tag, rivals = best[0], best[1:]
    else:
        rivals = []
    if word is None:
        word = _word_column(columns[:tag])
    if word == tag:
        raise UserError(f"{name}: column {tag + 1} cannot hold both the words and the tags")
    outside = {len(row) for row in rows if OUTSIDE in row[tag:][:1]}
    width = min(outside or {len(row) for row in rows if len(row) > tag})
    return Layout(word, tag, width, len(outside) < 2 and not has_tabs, rivals)


def _column_index(asked: str | None, columns: Sequence[Row], name: str) -> int | None:
    if asked is None:
        return None
    if not (asked.isdecimal() and 1 <= int(asked) <= len(columns)):
        raise UserError(
            f"{name}: has no column {asked!r}. Give --text_columns and --label_column as numbers "
            f"from 1 to {len(columns)}."
        )
    return int(asked) - 1


def _is_plain(cell: str) -> bool:
    return cell == OUTSIDE or (len(cell) > 1 and is_tag(cell))


def _are_mostly_tags(cells: Row) -> bool:
    """Check for a majority of tags, so that one bad line does not change the column."""
    like_tags = [x for x in cells if x in _LIKE_OUTSIDE or is_tag(x) or _LIKE_TYPED.fullmatch(x)]
    return 2 * len(like_tags) > len(cells)


def _are_surely_tags(cells: Row) -> bool:
    typed = [cell for cell in cells if _LIKE_TYPED.fullmatch(cell)]
    has_both = bool(typed) and not _LIKE_OUTSIDE.isdisjoint(cells)
    return len(cells) > 1 and (OUTSIDE in cells or has_both or any(x[:2] == "B-" for x in typed))


def _rank(cells: Row) -> tuple[bool, bool, bool]:
    """Rank a column of tags, putting entities above CoNLL 2003's phrases and parts of speech."""
    types = [parse(cell)[1] for cell in cells if _LIKE_TYPED.fullmatch(cell)]
    are_phrases = 2 * sum(type_ in _PHRASES for type_ in types) > len(types)
    return not are_phrases, OUTSIDE in cells or "o" in cells, bool(types)


def _word_column(columns: Sequence[Row]) -> int:
    """Find the first column that neither numbers the words nor names their document."""
    numbered = [len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)) for cells in columns]
    for index, cells in enumerate(columns):
        changes = sum(one != other for one, other in zip(cells, cells[1:]))
        is_name = any(numbered[index + 1 : -1]) and not numbered[-1] and 3 * changes < len(cells)
        if any(cells) and not (numbered[index] or is_name):
            return index
    return 0


def _numbers_words(numbers: Row, words: Row) -> bool:
    """Check that a column numbers words, and not sentences."""
    is_numbered = len(numbers) > 1 and all(map(_NUMBER.fullmatch, numbers))
    starts_again = len(set(numbers)) < len(numbers)
    return is_numbered and starts_again and not any(" " in word for word in words)
