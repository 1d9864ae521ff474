"""The small BERT that learns a task's built-in sample from random weights."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable

from models.config import BertConfig
from mrc_base.files import write_text
from tokenizations.simplified import simplify


def write_small_model(folder: Path, texts: Iterable[str], pieces: Iterable[str] = ()) -> None:
    """Write config.json, and a vocab.txt that has every word of `texts`, and `pieces`."""
    words = set(re.findall(r"[a-z]+|\d+|\S", simplify(" ".join(set(texts))).lower()))
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*words, *pieces})]
    write_text(folder / "vocab.txt", "\n".join(vocabulary) + "\n")
    config = BertConfig(
        len(vocabulary),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=128,
        initializer_range=0.12,  # from BERT's 0.02, so small a model is slow to use its attention
    )
    write_text(folder / "config.json", config.to_json_string())
