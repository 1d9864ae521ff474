"""Write a store's windows for other programs to read. docs/features.md gives the formats."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, BinaryIO, Iterator

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import atomic_path
from mrc_base.log import log
from preprocess.store import WindowStore

FORMAT = 1
MAX_PADDED_BYTES = 2 * 10**9

_POSITIONS_AT_ONCE = 2**17


def write_dump(store: WindowStore, folder: Path, split: str, dump_format: str) -> Path:
    """Stream every window to `folder/split.dump_format`, which appears whole or not at all."""
    write = {"npy": _write_npy, "jsonl": _write_jsonl, "tfrecord": _write_tfrecord}[dump_format]
    path = folder / f"{split}.{dump_format}"
    try:
        with atomic_path(path) as draft:
            write(store, draft)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror or error}") from None
    return path


def window_records(store: WindowStore) -> Iterator[dict[str, Any]]:
    """Each window, unpadded, in plain Python types."""
    questions = store.questions
    for windows in _blocks(store, store.shape.max_seq_length):
        fields = _token_fields(store, windows, store.lengths[windows].max())
        for row, window in enumerate(windows):
            length = store.lengths[window]
            yield {
                "id": questions[store.question_index[window]].id,
                **{name: values[row, :length].tolist() for name, values in fields.items()},
                "start_position": int(store.start_positions[window]),
                "end_position": int(store.end_positions[window]),
                "format": FORMAT,
            }


def _write_jsonl(store: WindowStore, path: Path) -> None:
    # All ASCII, so that no reader can take a character of an id for a line break.
    with path.open("w", encoding="ascii") as file:
        for record in window_records(store):
            file.write(json.dumps(record, separators=(",", ":")) + "\n")


def _write_tfrecord(store: WindowStore, path: Path) -> None:
    import tensorflow.compat.v1 as tf

    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for record in window_records(store):
                example = tf.train.Example()
                features = example.features.feature
                identifier = record.pop("id").encode("utf-8", "backslashreplace")
                features["id"].bytes_list.value.append(identifier)
                for name, values in record.items():
                    features[name].int64_list.value.extend(np.ravel(values).tolist())
                writer.write(example.SerializeToString(deterministic=True))
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


def _write_npy(store: WindowStore, path: Path) -> None:
    ids = np.array([question.id for question in store.questions], str)
    width = store.shape.max_seq_length

    def padded(windows: np.ndarray) -> np.ndarray:
        return _records(
            **_label_fields(store, ids, windows), **_token_fields(store, windows, width)
        )

    def pointing(windows: np.ndarray) -> np.ndarray:
        return _records(**_label_fields(store, ids, windows), **_pointer_fields(store, windows))

    no_windows = np.arange(0)
    padded_bytes = len(store) * padded(no_windows).itemsize
    is_compact = padded_bytes > MAX_PADDED_BYTES
    records_of = pointing if is_compact else padded
    with path.open("wb") as file:
        _write_header(file, records_of(no_windows).dtype, len(store))
        for windows in _blocks(store, 1 if is_compact else width):
            file.write(records_of(windows).data)
        if is_compact:
            tables = store.tables
            np.save(file, _records(input_ids=tables.token_ids, offsets=tables.token_ranges))
            log.warning(
                "padded windows would take %.1f GB, so the npy dump holds each token once and "
                "windows that point at them (see the compact layout in docs/features.md)",
                padded_bytes / 1e9,
            )


def _label_fields(
    store: WindowStore, ids: np.ndarray, windows: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "id": ids[store.question_index[windows]],
        "start_position": store.start_positions[windows],
        "end_position": store.end_positions[windows],
        "length": store.lengths[windows],
        "format": np.full(len(windows), FORMAT, np.int32),
    }


def _token_fields(store: WindowStore, windows: np.ndarray, width: int) -> dict[str, np.ndarray]:
    rows = store.token_grid(windows, width)
    return {
        "input_ids": store.tables.token_ids.take(rows),
        "segment_ids": store.segment_grid(windows, width).view(np.uint8),
        "offsets": store.tables.token_ranges.take(rows, axis=0),
    }


def _pointer_fields(store: WindowStore, windows: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "passage_begin": store.passage_begin[windows],
        "question_row": store.tables.question_rows[store.question_index[windows]],
        "passage_row": store.tables.passage_rows[windows],
    }


def _records(**fields: np.ndarray) -> np.ndarray:
    layout = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    return np.rec.fromarrays(list(fields.values()), dtype=layout)


def _write_header(file: BinaryIO, dtype: np.dtype, rows: int) -> None:
    header = {"descr": dtype.descr, "fortran_order": False, "shape": (rows,)}
    np.lib.format.write_array_header_1_0(file, header)


def _blocks(store: WindowStore, width: int) -> Iterator[np.ndarray]:
    step = max(1, _POSITIONS_AT_ONCE // width)
    for first in range(0, len(store), step):
        yield np.arange(first, min(first + step, len(store)))
