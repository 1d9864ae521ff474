"""Which of CoNLL's columns holds the words and which the tags, told by what they hold."""

from __future__ import annotations

import csv
import re
from itertools import zip_longest
from typing import NamedTuple, Sequence

from mrc_base.errors import UserError
from preprocess.ner.examples import Asked
from preprocess.ner.tags import OUTSIDE, is_tag, parse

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


class Layout(NamedTuple):
    """Columns count from 0."""

    word: int
    tag: int | None
    width: int = 0  # of a row whose word and type hold no space
    is_even: bool = True  # no row outside an entity is wider
    rivals: Sequence[int] = ()  # other columns that could be the tags

    def tag_in(self, row: Row) -> str:
        """A row is wider than the rest if its word or its type holds a space."""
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
    """Whether most rows do. A lone capital does not count: prose can end in one."""
    tags = [row[-1] for row in rows if len(row) > 1 and is_tag(row[-1])]
    prose = sum(len(row) != 1 for row in rows) - len(tags)
    return len(tags) >= prose and any(map(_is_plain, tags))


def find_layout(rows: Sequence[Row], asked: Asked, has_tabs: bool, name: str) -> Layout | None:
    """None where the rows are not in columns, whatever is asked: a model remembers its flags."""
    columns = list(zip_longest(*(row[:_MOST_COLUMNS] for row in rows), fillvalue=""))
    tagged = {n: cells for n, cells in enumerate(columns) if n and _are_mostly_tags(cells)}
    # Types without a prefix are no tags, but the file must be told so, and not read as prose.
    has_types = len(rows) > 2 and len(columns) > 1 and OUTSIDE in columns[-1] and all(columns[-1])
    if not (has_types or end_in_tags(rows) or any(map(_are_surely_tags, tagged.values()))):
        is_numbered = has_tabs and len(columns) > 1 and _count_words(columns[0], columns[1])
        return Layout(_number(asked.words, columns, name) or 1, None) if is_numbered else None
    if OUTSIDE in columns[-1]:
        tagged[len(columns) - 1] = columns[-1]
    ranks = {n: _rank(cells) for n, cells in tagged.items()}
    best = [n for n in ranks if ranks[n] == max(ranks.values())] or [_LAST]
    tag, word = (_number(each, columns, name) for each in (asked.labels, asked.words))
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


def _number(asked: str | None, columns: Sequence[Row], name: str) -> int | None:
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
    """Not all need be: one bad line must be named, and not send us to another column."""
    like_tags = [x for x in cells if x in _LIKE_OUTSIDE or is_tag(x) or _LIKE_TYPED.fullmatch(x)]
    return 2 * len(like_tags) > len(cells)


def _are_surely_tags(cells: Row) -> bool:
    typed = [cell for cell in cells if _LIKE_TYPED.fullmatch(cell)]
    has_both = bool(typed) and not _LIKE_OUTSIDE.isdisjoint(cells)
    return len(cells) > 1 and (OUTSIDE in cells or has_both or any(x[:2] == "B-" for x in typed))


def _rank(cells: Row) -> tuple[bool, bool, bool]:
    """CoNLL 2003 has phrases before its entities, and others have parts of speech."""
    types = [parse(cell)[1] for cell in cells if _LIKE_TYPED.fullmatch(cell)]
    are_phrases = 2 * sum(type_ in _PHRASES for type_ in types) > len(types)
    return not are_phrases, OUTSIDE in cells or "o" in cells, bool(types)


def _word_column(columns: Sequence[Row]) -> int:
    """The first that neither numbers the words nor names their document."""
    numbered = [len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)) for cells in columns]
    for index, cells in enumerate(columns):
        changes = sum(one != other for one, other in zip(cells, cells[1:]))
        is_name = any(numbered[index + 1 : -1]) and not numbered[-1] and 3 * changes < len(cells)
        if any(cells) and not (numbered[index] or is_name):
            return index
    return 0


def _count_words(numbers: Row, words: Row) -> bool:
    """Numbered sentences are not numbered words."""
    is_numbered = len(numbers) > 1 and all(map(_NUMBER.fullmatch, numbers))
    starts_again = len(set(numbers)) < len(numbers)
    return is_numbered and starts_again and not any(" " in word for word in words)
