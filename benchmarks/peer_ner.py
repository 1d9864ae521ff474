"""NER on WNUT 17 as transformers' example does it: first tokens carry the tags, seqeval scores."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import torch
from seqeval.metrics import f1_score
from transformers import AutoModelForTokenClassification, AutoTokenizer

from mrc.settings import SettingValues

FILES = ("wnut17/train.conll", "wnut17/dev.conll")
SETTINGS = {"lr": 5e-4, "n_batch": 32, "train_epochs": 3, "max_seq_length": 256}

_IGNORED = -100


class Peer:
    def __init__(
        self, model: str, train_file: Path, dev_file: Path, settings: SettingValues
    ) -> None:
        self._model, self._length = model, settings["max_seq_length"]
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        train, dev = _read(train_file), _read(dev_file)
        self._labels = sorted({tag for _, tags in train for tag in tags})
        self._gold = [tags for _, tags in dev]
        self.train = [self._features(*sentence) for sentence in train]
        self.dev = [self._features(*sentence) for sentence in dev]

    def new_model(self) -> torch.nn.Module:
        return AutoModelForTokenClassification.from_pretrained(
            self._model, num_labels=len(self._labels)
        )

    def score(self, logits: Sequence[np.ndarray]) -> dict[str, float]:
        predicted = [
            [self._labels[n] for n, label in zip(row.argmax(-1), each["labels"]) if label >= 0]
            for row, each in zip(logits, self.dev)
        ]
        return {"f1": 100 * float(f1_score(self._gold, predicted, zero_division=0))}

    def _features(self, words: list[str], tags: list[str]) -> dict[str, Any]:
        # A word that the tokenizer ignores would lose its tag, and so leave the score.
        words = [word if self._tokenizer.tokenize(word) else "[UNK]" for word in words]
        encoded = self._tokenizer(words, is_split_into_words=True)
        owners = encoded.word_ids()
        if len(owners) > self._length:
            raise ValueError(f"a sentence has {len(owners)} tokens, and this side has no windows")
        labels = [
            _IGNORED if word in (None, before) else self._labels.index(tags[word])
            for before, word in zip([None, *owners], owners)
        ]
        return {**encoded, "labels": labels}


def _read(path: Path) -> list[tuple[list[str], list[str]]]:
    rows = [line.split() for line in Path(path).read_text("utf-8").split("\n")]
    sentences = [list(group) for filled, group in groupby(rows, key=bool) if filled]
    return [([row[0] for row in each], [row[-1] for row in each]) for each in sentences]
