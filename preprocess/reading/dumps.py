"""The npy dump of the reading tasks, padded or compact. docs/features.md gives the formats."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from mrc_base.log import log
from preprocess.reading.store import WindowStore
from preprocess.windows.dumps import FORMAT, structured, write_rows

MAX_PADDED_BYTES = 2 * 10**9


def write_npy(store: WindowStore, file: BinaryIO) -> None:
    ids = np.array([question.id for question in store.examples], str)
    width = store.shape.max_seq_length

    def rows(windows: np.ndarray, **tokens: np.ndarray) -> np.ndarray:
        return structured(
            id=ids[store.example_index[windows]],
            start_position=store.start_positions[windows],
            end_position=store.end_positions[windows],
            length=store.lengths[windows],
            format=np.full(len(windows), FORMAT, np.int32),
            **store.verdicts(windows, "verdict"),
            **tokens,
        )

    def padded(windows: np.ndarray) -> np.ndarray:
        fields = store.fields(windows, width)
        return rows(windows, **{name: fields[name] for name in store.per_position})

    def pointing(windows: np.ndarray) -> np.ndarray:
        question, passage = (first[windows] for first in store.segments.firsts)
        begin = store.passage_begin[windows]
        pointers = {"passage_begin": begin, "question_row": question, "passage_row": passage}
        template = store.segments.template
        if (template.gap, template.second_type) != (1, 1):  # a reader takes these for granted
            pointers["gap"] = np.full(len(windows), template.gap, np.uint8)
            pointers["passage_segment"] = np.full(len(windows), template.second_type, np.uint8)
        return rows(windows, **pointers)

    padded_bytes = len(store) * padded(np.arange(0)).itemsize
    if padded_bytes <= MAX_PADDED_BYTES:
        write_rows(file, padded, len(store), width)
        return
    write_rows(file, pointing, len(store), 1)
    arrays = store.arrays
    np.save(file, structured(input_ids=arrays["token_ids"], offsets=arrays["token_ranges"]))
    log.warning(
        "padded windows would take %.1f GB, so the npy dump holds each token once and "
        "windows that point at them (see the compact layout in docs/features.md)",
        padded_bytes / 1e9,
    )
