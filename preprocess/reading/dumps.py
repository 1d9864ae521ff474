"""Write the reading tasks' windows as npy, padded or compact, or as classic JSON features.

docs/reference.md gives the formats.
"""

from __future__ import annotations

import json
from typing import BinaryIO, Iterable, Iterator, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike, atomic_path
from mrc_base.log import log
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions
from preprocess.reading.store import ISSUE_KINDS, WindowStore, build_store
from preprocess.windows.dumps import FORMAT, structured, unpadded, write_rows
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

MAX_PADDED_BYTES = 2 * 10**9

_FIRST_UNIQUE_ID = 1_000_000_000  # as in Google's scripts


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
        "windows that point at them (see the compact layout in docs/reference.md)",
        padded_bytes / 1e9,
    )


def write_features(
    input_file: PathLike,
    output_files: Sequence[PathLike],
    tokenizer: Tokenizer,
    is_training: bool = False,
    max_query_length: int = 64,
    max_seq_length: int = 512,
    doc_stride: int = 128,
    *,
    to_simplified: bool = False,
    allow_unanswerable: bool = False,
) -> None:
    """Write the examples to `output_files[0]` and their windows to `output_files[1]`."""
    if not isinstance(output_files, (list, tuple)) or len(output_files) != 2:
        raise UserError(
            f"output_files must be [examples_path, features_path], not {output_files!r}"
        )
    shape = WindowShape(max_seq_length, doc_stride, max_query_length)
    if to_simplified:
        tokenizer = Tokenizer(tokenizer.files, tokenizer.do_lower_case, to_simplified=True)
    questions = read_questions([input_file])
    unanswerable = allow_unanswerable and any(question.answers == () for question in questions)
    store = build_store(
        questions, tokenizer, shape, training=is_training, unanswerable=unanswerable
    )
    for kind in ISSUE_KINDS:
        if store.report[kind]:
            first = store.report[f"{kind}_ids"][0]
            log.warning("%s: %s: %d (first id: %s)", input_file, kind, store.report[kind], first)
    _write_list(output_files[0], (_example(question, unanswerable) for question in questions))
    _write_list(output_files[1], _features(store, tokenizer))


def _example(question: Question, unanswerable: bool) -> JsonObject:
    answers = question.answers
    return {
        "id": question.id,
        "question": question.text,
        "context": question.context,
        "answers": None if answers is None else [answer._asdict() for answer in answers],
        "unanswerable": unanswerable,
    }


def _features(store: WindowStore, tokenizer: Tokenizer) -> Iterator[JsonObject]:
    for window, fields in enumerate(unpadded(store)):
        ids = fields["input_ids"]
        padding = [0] * (store.shape.max_seq_length - len(ids))
        padded = ids + [tokenizer.template.padding] * len(padding)
        yield {
            "unique_id": _FIRST_UNIQUE_ID + window,
            "example_index": int(store.example_index[window]),
            "input_ids": padded,
            "input_mask": [1] * len(ids) + padding,
            "segment_ids": fields["segment_ids"] + padding,
            "start_position": fields["start_position"],
            "end_position": fields["end_position"],
            "tokens": [tokenizer.vocabulary[index] for index in padded],
            "offsets": fields["offsets"] + [[0, 0]] * len(padding),
            "passage_begin": int(store.passage_begin[window]),
            "owned_begin": int(store.owned_begin[window]),
            "owned_end": int(store.owned_end[window]),
        }


def _write_list(path: PathLike, items: Iterable[JsonObject]) -> None:
    # All ASCII, because old scripts open these files in the locale's encoding.
    with atomic_path(path) as draft, draft.open("w", encoding="ascii") as file:
        file.write("[")
        for index, item in enumerate(items):
            file.write((",\n" if index else "") + json.dumps(item, separators=(",", ":")))
        file.write("]\n")
