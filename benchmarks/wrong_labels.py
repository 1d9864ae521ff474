"""Move 5% of a file's answers to a wrong span, and count those that `predict` ranks highest.

python -m benchmarks.wrong_labels $MRC_TEST_DATA/squad1/dev_500.json
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.answering import DISTILBERT
from preprocess.layouts import read_questions
from preprocess.reading.examples import GoldAnswer, Question

MOVED, TOP, TARGET = 0.05, 0.1, 0.85


def wrong_span(question: Question, chance: random.Random) -> GoldAnswer:
    """As many words as the first answer has, anywhere that shares no text with a gold answer."""
    golds, passage = [gold.text for gold in question.answers or ()], question.context
    words = list(re.finditer(r"\w+", passage))
    ends = zip(words, words[len(golds[0].split()) - 1 :])
    spans = [GoldAnswer(passage[first.start() : last.end()], first.start()) for first, last in ends]
    return chance.choice([x for x in spans if not any(x.text in g or g in x.text for g in golds)])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wrong_labels", description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", default=DISTILBERT)
    arguments = parser.parse_args()
    questions, chance = read_questions([arguments.file]), random.Random(0)
    chosen = chance.sample(questions, round(MOVED * len(questions)))
    moved = {question.id: wrong_span(question, chance) for question in chosen}

    rows = []
    for each in questions:
        # One answer each, as training files have, or their number would give the moved ones away.
        gold = moved.get(each.id) or next(iter(each.answers or ()))
        answers = {"text": [gold.text], "answer_start": [gold.start]}
        rows.append(
            {"id": each.id, "question": each.text, "context": each.context, "answers": answers}
        )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "spoilt.json")
        file.write_text(json.dumps(rows), "ascii")
        words = ["--model", arguments.model, "--input", str(file), "--output_dir", folder]
        subprocess.run([sys.executable, "run_mrc.py", "predict", *words], check=True)
        with Path(folder, "doubtful_labels.csv").open(encoding="utf-8-sig", newline="") as listed:
            ranked = [row["id"].lstrip("'") for row in csv.DictReader(listed)]
    top = ranked[: round(TOP * len(ranked))]
    found = len(moved.keys() & top)
    print(f"{found} of {len(moved)} moved answers are among the first {len(top)} of {len(ranked)}")
    sys.exit(found < TARGET * len(moved))


if __name__ == "__main__":
    main()
