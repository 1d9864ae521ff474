"""SQuAD's questions, asked of its dev set as PDF, Word and HTML files, with default settings.

python -m benchmarks.documents $MRC_TEST_DATA
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
import time
from dataclasses import asdict
from itertools import permutations
from pathlib import Path
from random import Random
from statistics import mean, median
from typing import Sequence

from benchmarks.document_files import WRITERS, PlaceOf, write_pdf
from evaluate.reading.scorers import SQUAD, score
from mrc import Reader, machine
from mrc.inference.documents.index import Documents
from mrc.inference.documents.task import describe_recall
from mrc_base.files import JsonObject, read_json
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions

PARTS = ["answers", "abstaining", "near_misses", "chinese", "latency", "many_files", "indexing"]
VOWELS = "aeiou"
FILES, PASSAGES_IN_FILE, TIMED_QUESTIONS, NEAR_MISSES = 2000, 10, 30, 100


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.questions = read_questions([data / "squad1" / "dev_500.json"])
        self.articles = {
            each["title"].replace("_", " "): [x["context"] for x in each["paragraphs"]]
            for each in read_json(data / "squad1" / "dev-v1.1.json")["data"]
        }

    def answers(self) -> None:
        places = self._write("all", list(self.articles))
        found = self._ask("all", self.questions)
        scores = score(self.questions, {key: each["text"] for key, each in found.items()}, SQUAD)
        abstained = mean(not each["text"] for each in found.values())
        print(f"EM {scores['em']:.1f}, F1 {scores['f1']:.1f}; no answer for {abstained:.1%}")
        placed: dict[str, list[bool]] = {"page": [], "heading": []}
        for question in self.questions:
            answer = found[question.id]
            if score([question], {question.id: answer["text"]}, SQUAD)["em"]:
                title, paragraph = self._source_of(question)
                name, place_of = places[title]
                kind = "page" if name.endswith(".pdf") else "heading"
                golds = {place_of(paragraph, gold.start or 0) for gold in question.answers or ()}
                placed[kind].append(Path(answer["file"]).name == name and answer[kind] in golds)
        for kind, right in placed.items():
            print(f"The right file and {kind}: {mean(right):.1%} of {len(right)} exact answers")

    def abstaining(self) -> None:
        kept = list(self.articles)[::2]
        self._write("half", kept)
        lost = [each for each in self.questions if self._source_of(each)[0] not in kept]
        share = mean(not each["text"] for each in self._ask("half", lost).values())
        print(f"No answer for {share:.1%} of the {len(lost)} questions of the removed articles")

    def near_misses(self) -> None:
        """Ask SQuAD 2.0's questions that were written to look as if a passage answered them."""
        self._write("near", list(self.articles))
        questions = read_questions([self.data / "squad2" / "dev_part.json"])
        asked = Random(0).sample([each for each in questions if not each.answers], NEAR_MISSES)
        share = mean(not each["text"] for each in self._ask("near", asked).values())
        print(f"No answer for {share:.1%} of {len(asked)} unanswerable questions of SQuAD 2.0")

    def chinese(self) -> None:
        for name in ("drcd/train_part.json", "cmrc2018/cmrc2018_dev.json"):
            questions, documents = read_questions([self.data / name]), Documents([self.data / name])
            found = [documents.search(each.text) for each in questions]
            print(name, *describe_recall(questions, found, documents.top_k), sep="\n")

    def latency(self) -> None:
        if not (self.work / "all").exists():
            self._write("all", list(self.articles))
        reader, seconds = Reader.load(documents=self.work / "all"), []
        reader.answer("Who won Super Bowl 50?")  # a session's first run is slow
        for question in self.questions[:: len(self.questions) // TIMED_QUESTIONS]:
            began = time.perf_counter()
            reader.answer(question.text)
            seconds.append(time.perf_counter() - began)
        print(f"A question: median {median(seconds):.2f} s, longest {max(seconds):.2f} s")

    def many_files(self) -> None:
        """Write the files that `indexing` times. Each pass over the text has other vowels.

        So the terms grow with the text. None keeps a vowel, as real stop words would be less work.
        """
        orders = [x for x in permutations(VOWELS) if not any(map(str.__eq__, x, VOWELS))]
        passages = [text for each in self.articles.values() for text in each]
        for number in range(FILES):
            suffix, write = WRITERS[number % len(WRITERS)]
            turn, first = divmod(number, FILES // 10)
            path = self.work / "many" / str(turn) / f"{first}{suffix}"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                vowels = str.maketrans(VOWELS, "".join(orders[turn]))
                own = passages[first * PASSAGES_IN_FILE :][:PASSAGES_IN_FILE]
                write(path, f"Report {number}", [text.translate(vowels) for text in own])

    def indexing(self) -> None:
        self.many_files()
        many = self.work / "many"

        def seconds_for(folder: Path, cache: Path) -> float:
            began = time.perf_counter()
            Documents([folder], cache_dir=cache)
            return time.perf_counter() - began

        with tempfile.TemporaryDirectory() as cache:
            tenth = median(seconds_for(many / "0", Path(cache, str(n))) for n in range(3))
            whole, again = seconds_for(many, Path(cache)), seconds_for(many, Path(cache))
            write_pdf(
                many / "0" / "0.pdf", f"Changed {time.time()}", next(iter(self.articles.values()))
            )
            changed = seconds_for(many, Path(cache))
        print(f"Indexing {FILES // 10} files: {tenth:.2f} s; {FILES:,} files: {whole:.2f} s")
        print(f"Again with no change: {again:.2f} s; with one changed PDF: {changed:.2f} s")

    def _write(self, name: str, titles: Sequence[str]) -> dict[str, tuple[str, PlaceOf]]:
        (self.work / name).mkdir(parents=True, exist_ok=True)
        places = {}
        for number, (title, paragraphs) in enumerate(self.articles.items()):
            suffix, write = WRITERS[number % len(WRITERS)]
            if title in titles:
                path = self.work / name / f"{title}{suffix}"
                places[title] = path.name, write(path, title, paragraphs)
        return places

    def _source_of(self, question: Question) -> tuple[str, int]:
        articles = self.articles.items()
        return next(
            (x, own.index(question.context)) for x, own in articles if question.context in own
        )

    def _ask(self, name: str, questions: Sequence[Question]) -> dict[str, JsonObject]:
        """Ask one question at a time, and keep each answer, so that a stopped run can go on."""
        with (self.work / f"{name}.jsonl").open("a+", buffering=1) as file:
            file.seek(0)
            found = dict(map(json.loads, file))
            left = [each for each in questions if each.id not in found]
            if left:
                reader = Reader.load(documents=self.work / name)
            for question in left:
                found[question.id] = asdict(reader.answer(question.text)[0])
                print(json.dumps([question.id, found[question.id]]), file=file)
        return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.documents", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--work_dir", type=Path, help="keeps the files and answers for a later run")
    arguments = parser.parse_args()
    machine.prepare_for_tensorflow()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work_dir or Path(scratch)
        os.environ["MRC_CACHE"] = str(work / "cache")
        benchmark = Benchmark(arguments.data, work)
        for part in arguments.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
