"""`mrc.pipeline` against the question-answering pipeline of transformers 4.

python -m benchmarks.pipeline $MRC_TEST_DATA compare FOLDER
python -m benchmarks.pipeline $MRC_TEST_DATA time OLD/bin/python
OLD/bin/python -m benchmarks.pipeline $MRC_TEST_DATA golden

OLD is an environment with torch and transformers==4.57.6. `compare` keeps our answers in FOLDER.
It and `golden` go on where they stopped, so delete the .tsv files to answer afresh.
"""

from __future__ import annotations

import argparse
import json
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

from benchmarks.turns import Contender, by_turns
from evaluate.scoring import SQUAD, score
from preprocess.layouts import read_questions
from preprocess.reading.examples import Question

GOLDEN = Path(__file__).parents[1] / "tests" / "golden" / "pipeline"
CALLS = GOLDEN / "calls.jsonl"  # ways to call each task's pipeline, and what it returned
MODELS = {
    "distilbert": "distilbert/distilbert-base-cased-distilled-squad",
    "tinyroberta": "deepset/tinyroberta-squad2",
}
MODEL_OF_CALLS = {
    "question-answering": MODELS["distilbert"],
    "text-classification": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "token-classification": "dslim/bert-base-NER",
}
# Each file, and the arguments that both libraries get for it.
FILES = {
    "squad1": ("squad1/dev_500.json", {}),
    "squad2": ("squad2/dev_part.json", {"handle_impossible_answer": True}),
}
_PART = 100  # questions that are answered before they are saved


class Answer(NamedTuple):
    start: int
    end: int
    score: float


class Comparison(NamedTuple):
    same: float  # the percentage of questions with the same text
    our_f1: float
    their_f1: float


def read_calls() -> list[dict[str, Any]]:
    return [json.loads(line) for line in CALLS.read_text().splitlines()]


def read_answers(path: Path) -> dict[str, Answer]:
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return {key: Answer(int(start), int(end), float(score)) for key, start, end, score in rows}


def ask(
    pipe: Callable[..., Any], questions: Sequence[Question], **arguments: object
) -> dict[str, Answer]:
    texts, contexts = [x.text for x in questions], [x.context for x in questions]
    found = pipe(question=texts, context=contexts, **arguments)
    return {
        question.id: Answer(each["start"], each["end"], each["score"])
        for question, each in zip(questions, found if len(questions) > 1 else [found])
    }


def write_answers(library: str, data: Path, folder: Path) -> None:
    """Add the answers that the files in `folder` lack, so that a stopped run goes on."""
    folder.mkdir(parents=True, exist_ok=True)
    for model, file in product(MODELS, FILES):
        path, (source, arguments) = folder / f"{model}_{file}.tsv", FILES[file]
        path.touch()
        questions = read_questions([data / source])[len(read_answers(path)) :]
        if questions:
            pipe = import_module(library).pipeline("question-answering", model=MODELS[model])
        for first in range(0, len(questions), _PART):
            found = ask(pipe, questions[first : first + _PART], **arguments).items()
            with path.open("a") as out:
                out.write(
                    "".join(f"{key}\t{x.start}\t{x.end}\t{x.score:.5g}\n" for key, x in found)
                )


def write_calls() -> None:
    from transformers import pipeline

    lines, loaded = [], {task: pipeline(task, name) for task, name in MODEL_OF_CALLS.items()}
    for call in read_calls():
        model, tokenizer = loaded[call["task"]].model, loaded[call["task"]].tokenizer
        pipe = pipeline(call["task"], model, tokenizer=tokenizer, **call["load"])
        result = pipe(*call["args"], **call["kwargs"])
        lines.append(json.dumps({**call, "result": result}, default=float) + "\n")
    CALLS.write_text("".join(lines))


def compare(
    questions: Sequence[Question], ours: Mapping[str, Answer], theirs: Mapping[str, Answer]
) -> Comparison:
    texts = [
        {x.id: x.context[side[x.id].start : side[x.id].end] for x in questions}
        for side in (ours, theirs)
    ]
    same = sum(texts[0][x.id] == texts[1][x.id] for x in questions)
    f1s = (score(questions, each, SQUAD)["f1"] for each in texts)
    return Comparison(100 * same / len(questions), *f1s)


def print_comparisons(data: Path, folder: Path) -> None:
    write_answers("mrc", data, folder)
    print("| Model | File | Same answer | Our F1 | Their F1 |\n|---|---|---|---|---|")
    for model, (file, (source, _)) in product(MODELS, FILES.items()):
        sides = (read_answers(each / f"{model}_{file}.tsv") for each in (folder, GOLDEN))
        same, ours, theirs = compare(read_questions([data / source]), *sides)
        print(f"| {model} | {source} | {same:.1f}% | {ours:.2f} | {theirs:.2f} |")


def timed_answers(
    library: str, file: Path, count: int, **loading: object
) -> Iterator[dict[str, float]]:
    """Answer the same evenly spaced questions in each turn, after two that warm the model up."""
    every = read_questions([file])
    questions = every[:: len(every) // count][:count]
    pipe = import_module(library).pipeline("question-answering", **loading)
    yield {"questions": len(ask(pipe, questions[:2]))}
    while True:
        yield {"questions": len(ask(pipe, questions))}


def print_rates(data: Path, their_python: str, model: str, count: int, rounds: int) -> None:
    generator = "benchmarks.pipeline:timed_answers"
    work = {"file": data / FILES["squad1"][0], "count": count, "model": MODELS[model]}
    theirs = Contender(generator, {**work, "library": "transformers"}, python=their_python)
    ours = {
        "mrc": Contender(generator, {**work, "library": "mrc"}),
        "mrc in float32": Contender(generator, {**work, "library": "mrc", "precision": "float32"}),
    }
    standings = by_turns({"transformers": theirs, **ours}, rounds)
    rates = {name: each.rates["questions"] for name, each in standings.items()}
    for name, rate in rates.items():
        print(f"{model}, {name}: {rate:.2f} questions/s, {rate / rates['transformers']:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.pipeline", description=__doc__)
    parser.add_argument("data", type=Path)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("golden")
    jobs.add_parser("compare").add_argument("folder", type=Path)
    timing = jobs.add_parser("time")
    timing.add_argument("python")
    timing.add_argument("--model", choices=MODELS, default="distilbert")
    timing.add_argument("--questions", type=int, default=125)
    timing.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if given.job == "golden":
        write_calls()
        write_answers("transformers", given.data, GOLDEN)
    elif given.job == "compare":
        print_comparisons(given.data, given.folder)
    else:
        print_rates(given.data, given.python, given.model, given.questions, given.rounds)


if __name__ == "__main__":
    main()
