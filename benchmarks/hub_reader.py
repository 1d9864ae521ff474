"""Score a SQuAD 2.0 reader from the hub: here, in transformers with the same windows, and in int8.

python -m benchmarks.hub_reader $MRC_TEST_DATA/squad2/dev_part.json
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Sequence

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from benchmarks.peer import best_spans
from benchmarks.peer_features import STEP
from evaluate.predictions import read_predictions
from evaluate.scoring import SQUAD, score
from preprocess.layouts import read_questions
from preprocess.reading.examples import Question

LENGTH = 384
SIDES = ("run-mrc", "transformers", "int8")


def our_answers(model: str, file: str, int8: bool, threads: int) -> dict[str, str]:
    def run(*words: object) -> None:
        command = [sys.executable, "run_mrc.py", *map(str, words), "--task", "squad2"]
        subprocess.run(command, check=True, stdout=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch:
        if int8:
            export = str(Path(scratch, "int8"))
            flags = ["--format", "onnx", "--quantize", "int8"]
            run("export", "--model", model, *flags, "--output_dir", export)
            model = export
        flags = ["--input", file, "--threads", str(threads)]
        run("predict", "--model", model, *flags, "--output_dir", scratch)
        return dict(read_predictions(Path(scratch, "predictions.json")))


def their_answers(model: str, questions: Sequence[Question], threads: int) -> dict[str, str]:
    """With its own tokenizer and decoding. It abstains where no span beats the empty one."""
    torch.set_num_threads(threads)
    network = AutoModelForQuestionAnswering.from_pretrained(model)
    tokenizer, answers = AutoTokenizer.from_pretrained(model), {}
    for question in questions:
        asked = question.text.strip()
        taken = len(tokenizer.tokenize(asked)) + tokenizer.num_special_tokens_to_add(pair=True)
        windows = tokenizer(
            asked,
            question.context,
            truncation="only_second",
            max_length=LENGTH,
            stride=LENGTH - taken - STEP,  # it takes an overlap, and we a step
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        spans, empty = [], []
        for window in range(len(windows["input_ids"])):
            inputs = {n: torch.tensor([windows[n][window]]) for n in tokenizer.model_input_names}
            with torch.inference_mode():
                output = network(**inputs)
            start, end = output.start_logits[0].numpy(), output.end_logits[0].numpy()
            spans += best_spans(windows, window, start, end)
            empty.append(float(start[0] + end[0]))
        _, first, last = max([*spans, (min(empty), 0, 0)])
        answers[question.id] = question.context[first:last]
    return answers


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.hub_reader", description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", default="deepset/roberta-base-squad2")
    parser.add_argument("--only", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    questions = read_questions([arguments.file])
    print(f"| {len(questions):,} questions | F1 | EM |\n|---|---|---|", flush=True)
    for side in arguments.only:
        answers = (
            their_answers(arguments.model, questions, arguments.threads)
            if side == "transformers"
            else our_answers(arguments.model, arguments.file, side == "int8", arguments.threads)
        )
        scores = score(questions, answers, SQUAD)
        print(f"| {side} | {scores['f1']:.2f} | {scores['em']:.2f} |", flush=True)


if __name__ == "__main__":
    main()
