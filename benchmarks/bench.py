"""What all benchmarks share: their inputs, and the rows that they report."""

from __future__ import annotations

import json
import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from mrc import machine
from preprocess.reading.files import read_questions

SMALL = "google/bert_uncased_L-2_H-128_A-2"
BASE = "google-bert/bert-base-uncased"
CHINESE = "google-bert/bert-base-chinese"


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: float
    unit: str
    target: float
    at_most: bool = False

    def markdown(self) -> str:
        met = self.result <= self.target if self.at_most else self.result >= self.target
        result = f"{self.result:.3g}{self.unit}"
        target = f"{'≤' if self.at_most else '≥'} {self.target:g}{self.unit}"
        cells = [self.work, self.ours, self.against, result, target, "met" if met else "**missed**"]
        return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    rounds: int
    precision: str
    threads: int = machine.threads_per_rank(1)

    def model(self, name: str, layers: int) -> str:
        """A folder for both sides to load: a model's first layers, and a span head."""
        folder = self.scratch / f"{Path(name).name}-{layers}"
        if not folder.exists():
            from benchmarks.peer import save_first_layers

            save_first_layers(name, layers, folder)
        return str(folder)

    def questions(self, file: str, count: int | None = None) -> str:
        """The first questions of a public file, as flat rows, which both sides read."""
        rows = [
            {
                "id": question.id,
                "question": question.text,
                "context": question.context,
                "answers": {
                    "text": [answer.text for answer in question.answers or ()],
                    "answer_start": [answer.start for answer in question.answers or ()],
                },
            }
            for question in read_questions([self.data / file])[:count]
        ]
        path = self.scratch / f"{count}-{file.replace('/', '-')}"
        path.write_text(json.dumps(rows, ensure_ascii=False), "utf-8")
        return str(path)

    def describe_machine(self) -> str:
        cpuinfo = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
        named = re.search(r"model name\s*: (.*)", cpuinfo)
        packages = ", ".join(f"{n} {version(n)}" for n in ("tensorflow", "torch", "transformers"))
        return (
            f"{named[1] if named else platform.machine()}, {self.threads} threads; "
            f"{self.precision}; {packages}; medians of {self.rounds} turns"
        )
