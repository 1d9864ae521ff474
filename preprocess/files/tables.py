"""Read CSV and TSV, as spreadsheets, pandas and people write them, and Parquet."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any, Callable, Iterable, Iterator

from mrc_base.errors import UserError
from mrc_base.optional import require
from preprocess.files import limits
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile, check_size
from preprocess.files.records import Record

_SEPARATORS = ",\t;|"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_MAX_HEADER_CHARACTERS = 1 << 16

_BATCH_ROWS = 128


@dataclass(frozen=True)
class Table:
    """The rows of a file below its header line."""

    file: DataFile
    header_line: int
    separator: str
    names: tuple[str, ...]
    padded: bool  # a space follows each separator

    @property
    def place(self) -> str:
        return f"{self.file.name}, line {self.header_line}"

    def records(self, quoting: int, with_gaps: bool = False) -> Iterator[Record]:
        """Yield each row by column, with None for missing cells. `with_gaps` keeps empty rows."""
        blank = dict.fromkeys(self.names)
        for place, cells in self._rows(quoting, with_gaps):
            width = max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
            if width > len(self.names):
                raise UserError(
                    f"{place}: has {width} cells, and the header {len(self.names)}. "
                    f"Put double quotes around cells that hold {self.separator!r}."
                )
            yield Record(place, {**blank, **dict(zip(self.names, cells))})

    def widths(self, quoting: int) -> set[int] | None:
        """Return the rows' numbers of cells, or None if they cannot be parsed."""
        try:
            return {len(cells) for _, cells in self._rows(quoting)}
        except UserError:
            return None

    def likely_quoting(self) -> int:
        """Detect the quoting. In TSV a quote is text, unless doubled or in the header."""
        if self.separator != "\t":
            return csv.QUOTE_MINIMAL
        full, quoted = {len(self.names)}, self.widths(csv.QUOTE_MINIMAL)
        if quoted is not None and self.widths(csv.QUOTE_NONE) != full:
            return csv.QUOTE_MINIMAL
        if quoted != full:
            return csv.QUOTE_NONE
        lines = enumerate(self.file.text(), 1)
        quotes = ('""' in line or (n == self.header_line and '"' in line) for n, line in lines)
        return csv.QUOTE_MINIMAL if any(quotes) else csv.QUOTE_NONE

    def refuse_duplicate_columns(self, used: Iterable[str | None]) -> None:
        lowered = [column.lower() for column in self.names]
        for column in filter(None, used):
            if lowered.count(column.lower()) > 1:
                raise UserError(
                    f"{self.place}: two columns are named {column!r}. Rename or remove one."
                )

    def _rows(self, quoting: int, with_gaps: bool = False) -> Iterator[tuple[str, list[str]]]:
        """Yield each row's place and cells, skipping empty rows and repeats of the header."""
        rows = csv.reader(
            islice(self.file.text(), self.header_line, None),
            delimiter=self.separator,
            quoting=quoting,  # type: ignore[arg-type]
            skipinitialspace=self.padded,
            strict=True,
        )
        line = self.header_line + 1
        try:
            for cells in rows:
                trimmed = tuple(cell.lstrip(BYTE_ORDER_MARK).strip() for cell in cells)
                if any(trimmed) and trimmed != self.names:
                    yield f"{self.file.name}, line {line}", cells
                elif with_gaps:
                    yield f"{self.file.name}, line {line}", []
                line = self.header_line + rows.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{self.file.name}, line {line}: the row cannot be read ({error}). Is the file cut "
                'short, or a quote left open? Inside a quoted cell, write " as "".'
            ) from None


def find_table(file: DataFile, is_header: Callable[[tuple[str, ...]], object]) -> Table | None:
    """Find the first line that `is_header` accepts under some separator, and its table."""
    # This setting is the whole process's, but only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_UNPACKED_BYTES))
    separators = _SEPARATORS
    for number, line in enumerate(islice(file.text(), limits.MAX_LINES_ABOVE_HEADER + 1), 1):
        line = line[:_MAX_HEADER_CHARACTERS].lstrip(BYTE_ORDER_MARK).replace("\0", "")
        declared = _EXCEL_SEPARATOR_LINE.fullmatch(line)
        if declared:
            separators = declared.group(1) + separators
            continue
        tables = (_headed_by(file, number, line, separator) for separator in separators)
        # Most columns go first: split at a comma, ";text" passes for "text".
        for table in sorted(tables, key=lambda each: -len(each.names)):
            if is_header(table.names):
                return table
    return None


def _headed_by(file: DataFile, number: int, line: str, separator: str) -> Table:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    padded = 0 < line.count(separator + " ") == len(cells) - 1
    return Table(file, number, separator, tuple(cell.strip() for cell in cells), padded)


def parquet_records(file: DataFile) -> Iterator[Record]:
    name = file.name
    pyarrow, parquet = (
        require(module, f"{name}: reading Parquet") for module in ("pyarrow", "pyarrow.parquet")
    )
    try:
        for number, row in enumerate(_rows(parquet.ParquetFile(file.stream), name), 1):
            yield Record(f"{name}, row {number}", row)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise UserError(f"{name}: the Parquet data is cut short or damaged: {error}") from None


def _rows(file: Any, name: str) -> Iterator[dict[str, object]]:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(sum(group.total_byte_size for group in groups), name)
    # The stated size counts a repeated passage once, so count again while unpacking.
    unpacked_bytes = 0
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        unpacked_bytes += batch.nbytes
        check_size(unpacked_bytes, name)
        yield from batch.to_pylist()
