"""Train the two-layer BERT with and without --negatives, and ask it of wrong passages."""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from benchmarks.bench import SMALL
from evaluate.scoring import SQUAD, score
from mrc import Reader
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions

_RECIPE = (
    "--task squad --train_epochs 1 --eval_epochs 0 --lr 5e-4 --bias_correction true --seed 123"
)


def wrong_passages(questions: Sequence[Question], whole: Sequence[Question]) -> list[list[str]]:
    """For each question a passage at random, then for each the nearest. None has its answer."""
    passages, chance = list(dict.fromkeys(each.context for each in whole)), random.Random(0)
    at_random, nearest = [], []
    for question in questions:
        golds = [gold.text.lower() for gold in question.answers or ()]
        own = passages.index(question.context)
        lacking = [
            n for n, text in enumerate(passages) if not any(g in text.lower() for g in golds)
        ]
        at_random.append(passages[chance.choice(lacking)])
        nearest.append(passages[min((abs(n - own), n) for n in lacking)[1]])
    return [at_random, nearest]


def figures(reader: Reader, questions: Sequence[Question], wrong: list[list[str]]) -> list[float]:
    """EM and F1, then the abstention rate on the right passages and on each set of wrong ones."""
    texts = [each.text for each in questions]
    answers = [
        [best.text for (best,) in reader.answer_batch(zip(texts, passages))]
        for passages in ([each.context for each in questions], *wrong)
    ]
    scores = score(questions, {each.id: text for each, text in zip(questions, answers[0])}, SQUAD)
    return [scores["em"], scores["f1"], *(100 * each.count("") / len(each) for each in answers)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.negatives", description=__doc__)
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/negatives"))
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder that docs/contributing.md describes")

    data = Path(arguments.data, "squad1")
    questions = read_questions([data / "dev_500.json"])
    wrong = wrong_passages(questions, read_questions([data / "dev-v1.1.json"]))
    train = [sys.executable, "run_mrc.py", *_RECIPE.split(), "--model", SMALL, "--threads", "1"]
    train += ["--train_file", str(data / "train_part.json"), "--precision", "float32"]
    train += ["--dev_file", str(data / "dev_500.json")]
    print("| --negatives | EM | F1 | Abstained: own passage | random | next |")
    for share in ("0.5", "0"):
        run = arguments.output_dir / share
        command = [*train, "--negatives", share, "--output_dir", str(run)]
        subprocess.run(command, check=True, stdout=sys.stderr)
        cells = (f"{x:.1f}" for x in figures(Reader.load(run, threads=1), questions, wrong))
        print(f"| {' | '.join([share, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
