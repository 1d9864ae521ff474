"""What the dumps of the reading tasks hold. docs/features.md gives the formats."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Iterator

import numpy as np

from mrc_base.log import log
from preprocess.reading.store import WindowStore
from preprocess.windows.dumps import FORMAT, blocks, structured, write_in_format, write_rows

MAX_PADDED_BYTES = 2 * 10**9


def write_dump(store: WindowStore, folder: Path, split: str, dump_format: str) -> Path:
    """Stream every window to `folder/split.dump_format`."""
    path = folder / f"{split}.{dump_format}"
    return write_in_format(path, window_records(store), partial(_write_npy, store))


def window_records(store: WindowStore) -> Iterator[dict[str, Any]]:
    """Each window, unpadded, in plain Python types."""
    questions = store.questions
    for windows in blocks(len(store), store.shape.max_seq_length):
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


def _write_npy(store: WindowStore, file: BinaryIO) -> None:
    ids = np.array([question.id for question in store.questions], str)
    width = store.shape.max_seq_length

    def padded(windows: np.ndarray) -> np.ndarray:
        return structured(
            **_label_fields(store, ids, windows), **_token_fields(store, windows, width)
        )

    def pointing(windows: np.ndarray) -> np.ndarray:
        return structured(**_label_fields(store, ids, windows), **_pointer_fields(store, windows))

    padded_bytes = len(store) * padded(np.arange(0)).itemsize
    if padded_bytes <= MAX_PADDED_BYTES:
        write_rows(file, padded, len(store), width)
        return
    write_rows(file, pointing, len(store), 1)
    np.save(file, structured(input_ids=store.tables.token_ids, offsets=store.tables.token_ranges))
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
