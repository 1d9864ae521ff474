"""Texts in which a user has written [MASK], and the windows that a model fills them in from."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files.examples import one_from_each, read_examples, records_in, with_unique_ids
from preprocess.files.opening import DataFile
from preprocess.files.records import BadRecord, Record, as_spelling, as_text
from preprocess.pretraining.text_windows import mask_id
from preprocess.windows.features import Draw, Features
from tokenizations.wordpiece import Tokenizer

MASK = "[MASK]"


class Blanked(NamedTuple):
    id: str
    text: str
    source: str = ""


class _Window(NamedTuple):
    example: int
    input_ids: list[int]
    positions: list[int]


def read_blanked(paths: Sequence[str], encoding: str | None = None) -> list[Blanked]:
    """Lines of text, or objects with a `text`. One that has no `id` is numbered, from 0."""
    examples = read_examples(paths, encoding, _in_file, "texts")
    if not any(MASK in example.text for example in examples):
        raise UserError(
            f"{', '.join(paths)}: has no {MASK} to fill in. To score a model on whole text, run: "
            "run-mrc train --task pretrain --max_steps 0, with --model, --train_file and --dev_file"
        )
    return with_unique_ids(examples, "texts")


class BlankWindows(Features):
    """A text that fits is one window. A longer one has a window round each of its masks."""

    def __init__(
        self, examples: Sequence[Blanked], tokenizer: Tokenizer, max_seq_length: int
    ) -> None:
        room, mask = max_seq_length - 2, mask_id(tokenizer)
        if room < 1:
            raise UserError(f"--max_seq_length {max_seq_length} leaves no room for text")
        self.examples, self.vocabulary = examples, tokenizer.vocabulary
        self.windows: list[_Window] = []
        cls, sep, unknown = (tokenizer.token_ids[name] for name in ("[CLS]", "[SEP]", "[UNK]"))
        tokens = tokenizer.encode(example.text for example in examples)
        self.unknown_token_share = int((tokens.ids == unknown).sum()) / (len(tokens.ids) or 1)
        for number, (first, last) in enumerate(zip(tokens.bounds, tokens.bounds[1:])):
            ids = tokens.ids[first:last]
            masks = np.flatnonzero(ids == mask)
            for group in masks[:, None] if len(ids) > room else [masks] if len(masks) else []:
                start = max(0, min(group[0] - room // 2, len(ids) - room))
                input_ids = [cls, *ids[start : start + room].tolist(), sep]
                self.windows.append(_Window(number, input_ids, (group - start + 1).tolist()))
        self.lengths = np.array([len(window.input_ids) for window in self.windows], np.int32)
        without = len(examples) - len({window.example for window in self.windows})
        if without:
            log.warning(f"input: {without:,} text(s) have no {MASK}, and come back as they are")

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        chosen = [self.windows[window] for window in windows]
        ids, mask, segments = np.zeros((3, len(chosen), length), np.int32)
        positions = np.zeros((len(chosen), max(len(each.positions) for each in chosen)), np.int32)
        for row, window in enumerate(chosen):
            ids[row, : len(window.input_ids)] = window.input_ids
            mask[row, : len(window.input_ids)] = 1
            positions[row, : len(window.positions)] = window.positions
        inputs = {"input_ids": ids, "input_mask": mask, "segment_ids": segments}
        return {**inputs, "masked_lm_positions": positions}


def _in_file(file: DataFile) -> Iterator[Blanked]:
    return one_from_each(records_in(file, _lines), _example)


def _lines(file: DataFile) -> Iterator[Record]:
    for number, line in enumerate(file.text(), 1):
        if line.strip():
            yield Record(f"{file.name}, line {number}", {"text": line.rstrip("\r\n")})


def _example(value: Any, place: str) -> Blanked:
    if not isinstance(value, dict) or "text" not in value:
        raise BadRecord("has no 'text'. Give lines of text, or objects with a 'text'.")
    return Blanked(as_spelling(value.get("id"), "id"), as_text(value["text"], "text"), place)
