"""Move 5% of 500 SQuAD answers to a wrong span, and see how many rank in the least likely tenth."""

from __future__ import annotations

import argparse
import os
import random
import re
from pathlib import Path
from typing import Sequence

from evaluate.scoring import SQUAD
from mrc.inference.loaded import LoadedModel
from mrc.inference.trained import open_trained
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions

DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"
SEEDS, LEAST_FOUND = range(20), 85


def random_span(question: Question, _: Sequence[Question]) -> list[GoldAnswer]:
    """Every run of as many words as the answer has."""
    words = list(re.finditer(r"\w+", question.context))
    length = len((question.answers or ())[0].text.split())
    return [
        GoldAnswer(question.context[first.start() : last.end()], first.start())
        for first, last in zip(words, words[length - 1 :])
    ]


def anothers_answer(question: Question, whole: Sequence[Question]) -> list[GoldAnswer]:
    """Harder, since these look like answers: those to the passage's other questions."""
    return [x.answers[0] for x in whole if x.answers and x.context == question.context]


def moved(wrong: Sequence[list[GoldAnswer]], seed: int) -> dict[int, GoldAnswer]:
    chance = random.Random(seed)
    chosen = chance.sample([n for n, spans in enumerate(wrong) if spans], len(wrong) // 20)
    return {number: chance.choice(wrong[number]) for number in chosen}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wrong_labels", description=__doc__)
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--model", default=DISTILBERT)
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder that docs/testing.md describes")

    questions = read_questions([Path(arguments.data, "squad1/dev_500.json")])
    whole = read_questions([Path(arguments.data, "squad1/dev-v1.1.json")])
    model = open_trained(arguments.model, {"threads": 1})
    loaded = LoadedModel(model)
    read = loaded.read(questions)  # the network never sees the labels, so once is enough
    scores = model.task.score(questions, loaded.decode(read).answers())
    print(f"On the true labels: EM {scores['em']:.2f}, F1 {scores['f1']:.2f}")

    print("| Moved to | Answers of the others | Found, mean | Worst seed |")
    means = []
    for spans_of, kept in [(random_span, None), (random_span, 1), (anothers_answer, 1)]:
        wrong = [
            [span for span in spans_of(each, whole) if not SQUAD.grade(each, span.text).f1]
            for each in questions
        ]
        found = []
        for seed in SEEDS:
            moves = moved(wrong, seed)
            labelled = [
                each._replace(answers=(moves[n],) if n in moves else (each.answers or ())[:kept])
                for n, each in enumerate(questions)
            ]
            chances = model.task.label_probabilities(labelled, *read, model.tuned)
            top = sorted(chances, key=chances.__getitem__)[: len(chances) // 10]
            found.append(100 * sum(questions[n].id in top for n in moves) / len(moves))
        means.append(sum(found) / len(found))
        print(f"| {spans_of.__name__} | {kept or 'all'} | {means[-1]:.1f}% | {min(found):.0f}% |")
    if means[0] < LEAST_FOUND:
        raise SystemExit(f"The target is {LEAST_FOUND}%")


if __name__ == "__main__":
    main()
