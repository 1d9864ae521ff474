"""Answer 500 questions from all the passages of SQuAD's dev set, and index ten times the text."""

from __future__ import annotations

import argparse
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Sequence

from mrc.inference.documents import Documents
from mrc.inference.documents.recall import describe_recall
from mrc.inference.documents.task import Asked, over_documents, search_for
from mrc.inference.loaded import LoadedModel
from mrc.inference.trained import open_trained
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions

OTHER_LANGUAGES = ("cmrc2018/cmrc2018_dev.json", "drcd/train_part.json", "jsquad/valid-v1.3.json")
LEAST_RECALL, MOST_GROWTH, ROUNDS = 90, 12, 3


def retrieve(questions: Sequence[Question], path: Path) -> list[Asked]:
    with tempfile.TemporaryDirectory() as cache:
        documents = Documents([path], cache_dir=cache)
        began = time.process_time()
        asked = search_for(questions, documents)
    each = 1000 * (time.process_time() - began) / len(asked)
    print(f"{path.name}: {len(documents):,} pieces, {each:.2f} ms of CPU a search")
    print(*describe_recall(questions, [x.hits for x in asked], documents.pieces), sep="\n")
    return asked


def exact_recall(questions: Sequence[Question], asked: Sequence[Asked]) -> float:
    """By the record that each piece was cut from, where `predict` can only compare texts."""
    passage_at = {}
    for question in read_questions([asked[0].hits.pieces[0].file]):
        passage_at[question.source.partition(", ")[2].rpartition(".qas")[0]] = question.context
    found = [[passage_at[str(piece.record)] for piece in each.hits.pieces] for each in asked]
    return 100 * sum(x.context in own for x, own in zip(questions, found)) / len(found)


def read(name: str, questions: Sequence[Question], asked: Sequence[Asked]) -> None:
    model = over_documents(open_trained(name, {"threads": 1}))
    loaded, began = LoadedModel(model), time.process_time()
    store, outputs = loaded.read(asked)
    for label, weight in (("with", 1), ("without", 0)):
        store.examples = [  # type: ignore[attr-defined]
            Asked(key, hits._replace(scores=[weight * score for score in hits.scores]))
            for key, hits in asked
        ]
        files = model.task.vote([loaded.decode((store, outputs))], [model.tuned], 1)
        if weight:
            seconds = (time.process_time() - began) / len(asked)
            print(f"{len(store) / len(asked):.2f} windows and {seconds:.3f} s of CPU a question")
        scores = model.task.score(questions, files["predictions.json"])
        print(f"{label} BM25's scores: EM {scores['em']:.2f}, F1 {scores['f1']:.2f}", flush=True)


def indexing_seconds(passages: Sequence[str], copies: int) -> tuple[float, float]:
    """CPU time to index so many copies of the text, and then to open them from the cache.

    Each copy spells its long words anew, so that the vocabulary grows too.
    """
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(copies):
            for first in range(0, len(passages), 50):
                text = re.sub(r"\w{9,}", rf"\g<0>{copy}", "\n\n".join(passages[first : first + 50]))
                Path(folder, f"{copy}-{first}.txt").write_text(text, encoding="utf-8")
        marks = [time.process_time()]
        for _ in range(2):
            Documents([folder], cache_dir=Path(folder, ".cache"))
            marks.append(time.process_time())
    return marks[1] - marks[0], marks[2] - marks[1]


def growth(passages: Sequence[str]) -> float:
    rounds = [[indexing_seconds(passages, n) for n in (1, 10)] for _ in range(ROUNDS)]
    medians = [sorted(each)[ROUNDS // 2] for each in zip(*rounds)]
    for copies, (indexing, opening) in zip((1, 10), medians):
        megabytes = copies * sum(len(each.encode()) for each in passages) / 1e6
        print(
            f"{megabytes:.1f} MB: {indexing:.2f} s of CPU to index, {opening:.2f} s to open again"
        )
    return medians[1][0] / medians[0][0]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents", description=__doc__)
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--model", help="read the pieces with it, and measure nothing else")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder that docs/testing.md describes")

    data = Path(arguments.data)
    questions, whole = read_questions([data / "squad1/dev_500.json"]), data / "squad1/dev-v1.1.json"
    asked = retrieve(questions, whole)
    if arguments.model:
        return read(arguments.model, questions, asked)
    recall = exact_recall(questions, asked)
    print(f"By their records, the passage is among the pieces for {recall:.2f}%")
    for name in OTHER_LANGUAGES:
        retrieve(read_questions([data / name]), data / name)
    ratio = growth(list(dict.fromkeys(each.context for each in read_questions([whole]))))
    print(f"Ten times the text takes {ratio:.1f} times as long")
    if recall < LEAST_RECALL or ratio > MOST_GROWTH:
        raise SystemExit(f"The targets are {LEAST_RECALL}% and {MOST_GROWTH} times")


if __name__ == "__main__":
    main()
