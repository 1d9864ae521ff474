"""The peer's preprocessing: its fast tokenizer, with overflow windows. Run, it saves them."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoTokenizer, BatchEncoding, PreTrainedTokenizerBase

STEP = 128  # between windows, as ours is
CHUNK = 1000  # questions in a call, as `datasets.map` gives them


def read_rows(file: str) -> list[dict[str, Any]]:
    return list(json.loads(Path(file).read_bytes()))


def windows_of(
    tokenizer: PreTrainedTokenizerBase,
    rows: list[dict[str, Any]],
    length: int,
    offsets: bool,
    overlap: int | None = None,
) -> BatchEncoding:
    """With no `overlap`, that which gives the median question our step between windows."""
    questions = [row["question"] for row in rows]
    typical = np.median([len(ids) for ids in tokenizer(questions[:100])["input_ids"]])
    return tokenizer(
        questions,
        [row["context"] for row in rows],
        truncation="only_second",
        max_length=length,
        stride=overlap or length - int(typical) - 1 - STEP,
        return_overflowing_tokens=True,
        return_offsets_mapping=offsets,
    )


def labelled_windows(
    model: str, file: str, length: int, overlap: int | None = None
) -> list[dict[str, Any]]:
    tokenizer, rows, features = AutoTokenizer.from_pretrained(model), read_rows(file), []
    for first in range(0, len(rows), CHUNK):
        chunk = rows[first : first + CHUNK]
        windows = windows_of(tokenizer, chunk, length, offsets=False, overlap=overlap)
        for index, row in enumerate(windows["overflow_to_sample_mapping"]):
            text, start = (chunk[row]["answers"][key][0] for key in ("text", "answer_start"))
            edges = [
                windows.char_to_token(index, max(at, 0), 1) for at in (start, start + len(text) - 1)
            ]
            features.append(
                {
                    "input_ids": np.array(windows["input_ids"][index], np.int32),
                    "token_type_ids": np.array(windows["token_type_ids"][index], np.int8),
                    "positions": np.array([0, 0] if None in edges else edges),
                }
            )
    return features


if __name__ == "__main__":
    model, file, output = sys.argv[1:]
    features = labelled_windows(model, file, 512)
    joined: dict[str, Any] = {
        key: np.concatenate([each[key] for each in features]) for key in features[0]
    }
    np.savez(output, **joined)
