"""Texts in which a user has written [MASK], and their windows for filling in the masks."""

from __future__ import annotations

import re
from functools import partial
from itertools import compress
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import name_files
from mrc_base.log import log
from preprocess.files.examples import one_from_each, read_examples, records_in, with_unique_ids
from preprocess.files.opening import DataFile
from preprocess.files.read_once import read_once
from preprocess.files.records import BadRecord, Record, as_spelling, as_text
from preprocess.pretraining.store import mask_id
from preprocess.windows.features import Draw
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import (
    FIRST_TEXT_ROW,
    FeatureData,
    RaggedStore,
    Segments,
    ragged_arrays,
    token_table,
    unknown_share,
)
from tokenizations.tokenizer import Tokenizer

MASK = "[MASK]"  # whatever the model calls its own, so that one file serves several models


class MaskedText(NamedTuple):
    id: str
    text: str
    source: str = ""

    @property
    def group(self) -> str:
        return self.text


def read_masked_texts(paths: Sequence[str], encoding: str | None = None) -> list[MaskedText]:
    """Read lines of text, or objects with a `text`. Those without an `id` are numbered."""
    read = partial(read_examples, paths, encoding, _in_file, "texts")
    examples = read_once(paths, ("masked texts", encoding), read)
    if not any(MASK in example.text for example in examples):
        raise UserError(
            f"{name_files(paths)}: has no {MASK} to fill in. To score a model on whole text, run: "
            "run-mrc train --task pretrain --max_steps 0, with --model, --train_file and --dev_file"
        )
    return with_unique_ids(examples, "texts")


class FillMaskWindows(RaggedStore[MaskedText]):
    """The windows of masked texts: one for a text that fits, and else one round each mask."""

    def __init__(
        self, examples: Sequence[MaskedText], tokenizer: Tokenizer, shape: WindowShape
    ) -> None:
        room, mask = shape.room(tokenizer.template, segments=1), mask_id(tokenizer)
        own_mask = tokenizer.vocabulary[mask]
        tokens = tokenizer.encode(example.text.replace(MASK, own_mask) for example in examples)
        either = re.compile(f"{re.escape(MASK)}|{re.escape(own_mask)}")
        runs, places = [], []
        for number, (first, last) in enumerate(zip(tokens.bounds, tokens.bounds[1:])):
            masks, size = np.flatnonzero(tokens.ids[first:last] == mask), last - first
            asked = [found == MASK for found in either.findall(examples[number].text)]
            masks = np.array(list(compress(masks, asked)), int)
            for group in masks[:, None] if size > room else [masks] if len(masks) else []:
                start = max(0, min(group[0] - room // 2, size - room))
                runs.append((number, FIRST_TEXT_ROW + first + start, min(size, room)))
                places.append(group - start)
        example_index, firsts, sizes = np.array(runs, np.int64).reshape(-1, 3).T
        segments = Segments(tokenizer.template, [firsts], [sizes])
        table = token_table(tokens.ids, tokenizer.template)
        arrays, _ = ragged_arrays(segments, table, example_index)
        report = {"unknown_token_share": unknown_share(tokens.ids, tokenizer)}
        super().__init__(FeatureData(arrays, report, lambda: examples))
        self.tokenizer = tokenizer
        self.mask_positions = [begin + own for begin, own in zip(segments.begins[0], places)]
        without = len(examples) - len(set(example_index))
        if without:
            log.warning(f"input: {without:,} text(s) have no {MASK}, and come back as they are")

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        chosen = [self.mask_positions[window] for window in windows]
        positions = np.zeros((len(chosen), max(map(len, chosen))), np.int32)
        for row, own in enumerate(chosen):
            positions[row, : len(own)] = own
        return {**super().batch(windows, length), "masked_lm_positions": positions}


def _in_file(file: DataFile) -> Iterator[MaskedText]:
    return one_from_each(records_in(file, _lines), _example)


def _lines(file: DataFile) -> Iterator[Record]:
    for number, line in enumerate(file.text(), 1):
        if line.strip():
            yield Record(f"{file.name}, line {number}", {"text": line.rstrip("\r\n")})


def _example(value: object, place: str) -> MaskedText:
    if not isinstance(value, dict) or "text" not in value:
        raise BadRecord("has no 'text'. Give lines of text, or objects with a 'text'.")
    return MaskedText(as_spelling(value.get("id"), "id"), as_text(value["text"], "text"), place)
