"""Parquet, through the optional pyarrow."""

from __future__ import annotations

from typing import IO, Any, Iterator

from mrc_base.errors import UserError
from preprocess.files.streams import check_size, first_bytes
from preprocess.reading.records import Record

_MAGIC = b"PAR1"
_BATCH_ROWS = 128


def is_parquet(stream: IO[bytes]) -> bool:
    return first_bytes(stream, len(_MAGIC)) == _MAGIC


def parquet_records(stream: IO[bytes], name: str) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise UserError(
            f"{name}: is Parquet, which needs pyarrow ({error}). Run: pip install 'pyarrow<26'"
        ) from None
    try:
        for number, row in enumerate(_rows(pyarrow.parquet.ParquetFile(stream), name), 1):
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
