"""SQuAD's questions against all of its dev set's passages: retrieval, reading, and indexing time.

python -m benchmarks.documents $MRC_TEST_DATA
"""

from __future__ import annotations

import argparse
import tempfile
import time
from itertools import permutations
from pathlib import Path
from statistics import median
from typing import Sequence

from benchmarks.answering import DISTILBERT
from evaluate.scoring import SQUAD, score
from mrc import Reader, machine
from mrc.inference.documents.index import CHUNKS, Documents
from mrc.inference.documents.task import describe_recall
from preprocess.layouts import read_questions

VOWELS = "aeiou"


def seconds_to_index(passages: Sequence[str], copies: int) -> float:
    """In files of 50 passages. Each copy has other vowels, so that the terms grow with the text.

    None keeps a vowel as it is: a copy with real stop words would be less work than the others.
    """
    orders = [x for x in permutations(VOWELS) if not any(map(str.__eq__, x, VOWELS))]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        for copy in range(copies):
            vowels = str.maketrans(VOWELS, "".join(orders[copy]))
            for first in range(0, len(passages), 50):
                text = "\n\n".join(passages[first : first + 50]).translate(vowels)
                Path(folder, f"{copy}-{first}.txt").write_text(text, "utf-8")
        began = time.perf_counter()
        Documents([folder], cache_dir=cache)
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DISTILBERT)
    arguments = parser.parse_args()
    machine.prepare_for_tensorflow()
    whole = arguments.data / "squad1" / "dev-v1.1.json"
    questions = read_questions([arguments.data / "squad1" / "dev_500.json"])

    documents, began = Documents([whole]), time.perf_counter()
    found = [documents.search(each.text) for each in questions]
    print(f"Searching: {1000 * (time.perf_counter() - began) / len(questions):.2f} ms a question")
    print(*describe_recall(questions, found, CHUNKS), sep="\n")

    passages = list(dict.fromkeys(each.context for each in read_questions([whole])))
    turns = [[seconds_to_index(passages, copies) for copies in (1, 10)] for _ in range(3)]
    one, ten = map(median, zip(*turns))
    print(f"Indexing {len(passages):,} passages: {one:.2f} s; ten times that: {ten:.2f} s")

    reader, began = Reader.load(arguments.model, documents=whole), time.perf_counter()
    answers = reader.answer_batch([each.text for each in questions])
    seconds = (time.perf_counter() - began) / len(questions)
    scores = score(questions, {q.id: best.text for q, (best,) in zip(questions, answers)}, SQUAD)
    print(f"EM {scores['em']:.2f}, F1 {scores['f1']:.2f}; {seconds:.2f} s a question")


if __name__ == "__main__":
    main()
