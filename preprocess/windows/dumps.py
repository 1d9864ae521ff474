"""Write any task's windows for other programs to read. docs/features.md gives the formats."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, BinaryIO, Callable, Container, Iterable, Iterator, Mapping, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import atomic_path
from preprocess.windows.features import INPUTS, Features

FORMAT = 1

_POSITIONS_AT_ONCE = 2**17


def dump_features(
    store: Features,
    ids: Sequence[str],
    path: Path,
    per_position: Container[str] = (),
    batch: Callable[[np.ndarray, int], Mapping[str, np.ndarray]] | None = None,
) -> Path:
    """Dump each window's id and the fields of `batch`, by default the store's own.

    The suffix of `path` is the format. Like the inputs, `per_position` fields lose their padding.
    """
    lengths = store.lengths[np.arange(len(store))]
    width, fields_of = int(lengths.max(initial=1)), batch or store.batch

    def records() -> Iterator[dict[str, Any]]:
        for windows in blocks(len(store), width):
            fields = fields_of(windows, width)
            for row, window in enumerate(windows):
                record = {name: values[row].tolist() for name, values in fields.items()}
                for name in record:
                    if name in INPUTS or name in per_position:
                        del record[name][lengths[window] :]
                yield {"id": ids[window], **record, "format": FORMAT}

    def write_npy(file: BinaryIO) -> None:
        names = np.array(ids, str)

        def rows(windows: np.ndarray) -> np.ndarray:
            formats = np.full(len(windows), FORMAT, np.int32)
            fields = fields_of(windows, width)
            return structured(id=names[windows], length=lengths[windows], format=formats, **fields)

        write_rows(file, rows, len(store), width)

    return write_in_format(path, records(), write_npy)


def write_in_format(
    path: Path, records: Iterable[dict[str, Any]], write_npy: Callable[[BinaryIO], None]
) -> Path:
    """`path` appears whole or not at all."""
    try:
        with atomic_path(path) as draft:
            if path.suffix == ".npy":
                with draft.open("wb") as file:
                    write_npy(file)
            else:
                {".jsonl": _write_jsonl, ".tfrecord": _write_tfrecord}[path.suffix](records, draft)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror or error}") from None
    return path


def write_rows(
    file: BinaryIO, rows: Callable[[np.ndarray], np.ndarray], count: int, width: int
) -> None:
    """One npy array of `count` rows, a block at a time."""
    layout = rows(np.arange(min(count, 1))).dtype.descr
    header = {"descr": layout, "fortran_order": False, "shape": (count,)}
    np.lib.format.write_array_header_1_0(file, header)
    for windows in blocks(count, width):
        file.write(rows(windows).data)


def structured(**fields: np.ndarray) -> np.ndarray:
    layout = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    return np.rec.fromarrays(list(fields.values()), dtype=layout)


def blocks(count: int, width: int) -> Iterator[np.ndarray]:
    step = max(1, _POSITIONS_AT_ONCE // width)
    for first in range(0, count, step):
        yield np.arange(first, min(first + step, count))


def _write_jsonl(records: Iterable[dict[str, Any]], path: Path) -> None:
    # All ASCII, so that no reader can take a character of an id for a line break.
    with path.open("w", encoding="ascii") as file:
        for record in records:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")


def _write_tfrecord(records: Iterable[dict[str, Any]], path: Path) -> None:
    import tensorflow.compat.v1 as tf

    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for record in records:
                example = tf.train.Example()
                features = example.features.feature
                identifier = record.pop("id").encode("utf-8", "backslashreplace")
                features["id"].bytes_list.value.append(identifier)
                for name, values in record.items():
                    numbers, feature = np.ravel(values), features[name]
                    is_float = numbers.size and numbers.dtype.kind == "f"
                    kept = feature.float_list if is_float else feature.int64_list
                    kept.value.extend(numbers.tolist())
                writer.write(example.SerializeToString(deterministic=True))
    except tf.errors.OpError as error:
        raise OSError(error.message) from None
