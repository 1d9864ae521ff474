"""BANKING77 as transformers and scikit-learn read, model and score it."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Sequence

import numpy as np
from sklearn import metrics
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel

from mrc.settings import SettingValues

FILES = ("banking77/train.csv", "banking77/test.csv")
SETTINGS = {"lr": 1e-3, "n_batch": 32, "train_epochs": 2, "max_seq_length": 64}


class Peer:
    def __init__(
        self, model: str, train_file: Path, dev_file: Path, settings: SettingValues
    ) -> None:
        train, dev = _rows(train_file), _rows(dev_file)
        self.model, self.labels = model, sorted({row["category"] for row in train})
        tokenizer = AutoTokenizer.from_pretrained(model)
        self.train, self.dev = (
            [
                {
                    **tokenizer(
                        row["text"], truncation=True, max_length=settings["max_seq_length"]
                    ),
                    "labels": self.labels.index(row["category"]),
                }
                for row in rows
            ]
            for rows in (train, dev)
        )

    def new_model(self) -> PreTrainedModel:
        return AutoModelForSequenceClassification.from_pretrained(
            self.model, num_labels=len(self.labels)
        )

    def score(self, logits: Sequence[np.ndarray]) -> dict[str, float]:
        golds, predicted = [row["labels"] for row in self.dev], np.argmax(logits, axis=1)
        return {
            "accuracy": 100 * metrics.accuracy_score(golds, predicted),
            "f1": 100 * metrics.f1_score(golds, predicted, average="macro"),
            "mcc": 100 * metrics.matthews_corrcoef(golds, predicted),
        }


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
