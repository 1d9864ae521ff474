"""Parquet, through the optional pyarrow."""

from __future__ import annotations

from typing import Any, Iterator

from mrc_base.errors import UserError
from mrc_base.optional import require
from preprocess.files.opening import DataFile, check_size
from preprocess.files.records import Record

_BATCH_ROWS = 128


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


def _rows(file: Any, name: str) -> Iterator[dict[str, Any]]:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(sum(group.total_byte_size for group in groups), name)
    # The stated size counts a repeated passage once, so count again while unpacking.
    unpacked_bytes = 0
    for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
        unpacked_bytes += batch.nbytes
        check_size(unpacked_bytes, name)
        yield from batch.to_pylist()
