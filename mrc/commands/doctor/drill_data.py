"""A made-up job with windows of many lengths, which the built-in samples lack."""

from __future__ import annotations

import random
from pathlib import Path

from models.config import BertConfig
from mrc_base.files import write_json, write_text

_WORDS = [f"w{number}" for number in range(500)]
_QUESTIONS = 100


def write_job(folder: Path, width: int = 128, layers: int = 2) -> list[str]:
    """Write the files, the same on every host, and return the flags that train on them."""
    chance, rows = random.Random(0), []
    for number in range(_QUESTIONS):
        before, after = (
            " ".join(chance.choices(_WORDS, k=chance.randint(2, 120))) for _ in range(2)
        )
        answers = {"text": ["here"], "answer_start": [len(before) + 1]}
        context = f"{before} here {after}"
        rows.append(
            {"id": str(number), "context": context, "question": "where", "answers": answers}
        )
    write_json(folder / "train.json", rows)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "here", "where", *_WORDS]
    write_text(folder / "vocab.txt", "\n".join(vocabulary) + "\n")
    config = BertConfig(len(vocabulary), width, layers, 2, 4 * width)
    write_text(folder / "config.json", config.to_json_string())
    return [
        *("--task=squad", f"--train_file={folder / 'train.json'}", "--max_seq_length=256"),
        *(f"--bert_config_file={folder / 'config.json'}", f"--vocab_file={folder / 'vocab.txt'}"),
        *(f"--cache_dir={folder / 'cache'}", "--seed=1", "--log_interval=1"),
        *("--n_batch=16", "--micro_batch=4", "--max_steps=16", "--lr=1e-3", "--bias_correction"),
        "--precision=float32",
    ]
