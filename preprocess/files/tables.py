"""CSV and TSV, as spreadsheets, pandas and people write them."""

from __future__ import annotations

import csv
import re
from itertools import islice
from typing import IO, Iterable, Iterator, NamedTuple

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files import limits
from preprocess.files.fields import Keys, keys_among, missing
from preprocess.files.streams import BYTE_ORDER_MARK, text_head
from preprocess.reading.records import Record

_SEPARATORS = ",\t;|"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_MAX_HEADER_CHARACTERS = 1 << 16


class Header(NamedTuple):
    line: int
    separator: str
    names: tuple[str, ...]
    padded: bool  # a space follows each separator

    @property
    def keys(self) -> Keys:
        return keys_among(self.names)


def table_records(text: IO[str], name: str) -> Iterator[Record]:
    header = _find_header(text, name)
    _check_columns(header, name)
    keys = header.keys
    for place, row in rows_by_column(text, header, _choose_quoting(text, header, name), name):
        yield Record(place, _fields(row, keys))


def rows_by_column(text: IO[str], header: Header, quoting: int, name: str) -> Iterator[Record]:
    """A short row has None for the cells that it lacks."""
    blank = dict.fromkeys(header.names)
    for line, cells in _rows(text, header, quoting, name):
        place = f"{name}, line {line}"
        if _width(cells) > len(header.names):
            raise UserError(
                f"{place}: has {_width(cells)} cells, and the header {len(header.names)}. "
                f"Put double quotes round cells that hold {header.separator!r}."
            )
        yield Record(place, {**blank, **dict(zip(header.names, cells))})


def possible_headers(text: IO[str]) -> Iterator[Header]:
    """Each of the first lines, split at each separator."""
    # This setting is the whole process's, but only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_UNPACKED_BYTES))
    separators = _SEPARATORS
    for number, line in enumerate(islice(text, limits.MAX_LINES_ABOVE_HEADER + 1), 1):
        line = line[:_MAX_HEADER_CHARACTERS].lstrip(BYTE_ORDER_MARK).replace("\0", "")
        declared = _EXCEL_SEPARATOR_LINE.fullmatch(line)
        if declared:
            separators = declared.group(1) + separators
            continue
        for separator in separators:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = tuple(cell.strip() for cell in cells)
            yield Header(
                number, separator, names, 0 < line.count(separator + " ") == len(names) - 1
            )


def refuse_twin_columns(header: Header, used: Iterable[str | None], name: str) -> None:
    folded = [column.lower() for column in header.names]
    for column in filter(None, used):
        if folded.count(column.lower()) > 1:
            raise UserError(
                f"{name}, line {header.line}: two columns are named {column!r}. "
                "Rename or remove one."
            )


def _fields(row: dict[str, str], keys: Keys) -> dict[str, str]:
    """A blank cell is a missing value, except that a blank answer means "no answer"."""
    cells = {
        field: row[key] for field, key in zip(keys._fields, keys) if key and row[key] is not None
    }
    return {field: cell for field, cell in cells.items() if field == "answers" or cell.strip()}


def _find_header(text: IO[str], name: str) -> Header:
    near_miss = None
    for header in possible_headers(text):
        if header.keys.context and header.keys.question:
            return header
        if len(header.names) > 1 and (header.keys.context or header.keys.question):
            near_miss = near_miss or header
    if near_miss:
        absent = "question" if near_miss.keys.context else "context"
        raise UserError(
            f"{name}, line {near_miss.line}: the header {missing(absent, near_miss.names)}"
        )
    raise UserError(
        f"{name}, line 1: {text_head(text)[:30]!r} opens neither JSON (which starts with {{ or [) "
        "nor a table with a header row such as: context,question,answer"
    )


def _check_columns(header: Header, name: str) -> None:
    place = f"{name}, line {header.line}"
    refuse_twin_columns(header, header.keys, name)
    unused = ", ".join(
        repr(column) for column in header.names if column and column not in header.keys
    )
    if unused and header.keys.answers:
        log.info(f"{place}: columns not used: {unused}")
    elif unused:
        log.warning(
            f"{place}: no column is named 'answer', so there are no labels. Not used: {unused}"
        )


def _choose_quoting(text: IO[str], header: Header, name: str) -> int:
    """Much TSV is joined with no quoting at all, and a cell may still begin with a quotation."""
    if header.separator != "\t" or widths(text, header, csv.QUOTE_MINIMAL, name) is not None:
        return csv.QUOTE_MINIMAL
    if widths(text, header, csv.QUOTE_NONE, name) != {len(header.names)}:
        return csv.QUOTE_MINIMAL  # broken either way; this way the message names the quote
    log.warning(f"{name}: its double quotes do not enclose cells, so they are read as text")
    return csv.QUOTE_NONE


def widths(text: IO[str], header: Header, quoting: int, name: str) -> set[int] | None:
    """The lengths that the rows have, or None if they cannot be parsed."""
    try:
        return {len(cells) for _, cells in _rows(text, header, quoting, name)}
    except UserError:
        return None


def _rows(
    text: IO[str], header: Header, quoting: int, name: str
) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each with its first line, less empty rows and repeated headers."""
    text.seek(0)
    reader = csv.reader(
        islice(text, header.line, None),
        delimiter=header.separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=header.padded,
        strict=True,
    )
    line = header.line + 1
    try:
        for cells in reader:
            trimmed = tuple(cell.lstrip(BYTE_ORDER_MARK).strip() for cell in cells)
            if any(trimmed) and trimmed != header.names:
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line}: the row cannot be read ({error}). Is the file cut short, or a "
            'quote left open? Inside a quoted cell, write " as "".'
        ) from None


def _width(cells: list[str]) -> int:
    """The number of cells, not counting blank ones at the end."""
    return max(index for index, cell in enumerate(cells, 1) if cell.strip())
