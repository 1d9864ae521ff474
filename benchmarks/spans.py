"""Train --task spans and a single-span reader on half of MultiSpanQA's dev set, and score the rest.

Both get the same encoder, questions, windows and steps, and keep their last step. A quarter of the
first half is their dev set, which fits the tagger's threshold and the reader's number of answers.
Other flags go to `train`, and a stopped command resumes.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from evaluate.intervals import Scores, difference, resample
from evaluate.spans.scoring import first_words, read_spans, tally_spans
from mrc_base.files import JsonObject, read_json, write_json
from preprocess.reading.examples import Question
from preprocess.reading.files import read_questions
from preprocess.windows.parts import Part

SEEDS = ("1", "2", "3")
TASKS = {"spans": "--task spans", "reader": "--task qa --labels_as_written"}
RECIPE = (
    "--model distilbert/distilbert-base-cased-distilled-squad --freeze_layers 0 --lr 1e-4 "
    "--n_batch 8 --micro_batch 8 --train_epochs 3 --eval_epochs 0 --bias_correction true "
    "--max_seq_length 256 --window_overlap 64 --precision bfloat16"
)
METRICS = ("exact_f1", "overlap_f1")


def split(rows: Sequence[JsonObject], share: float) -> tuple[list[JsonObject], list[JsonObject]]:
    """Hold out a share of the rows. Those with one passage stay together."""
    held = Part(2, share, 0, held_out=True).holds([" ".join(row["context"]) for row in rows])
    return [x for x, out in zip(rows, held) if not out], [x for x, out in zip(rows, held) if out]


def best_answers(nbest: Path, count: int) -> dict[str, list[str]]:
    """Take a reader's `count` best answers that do not overlap."""
    taken = {}
    for id_, ranked in read_json(nbest).items():
        kept: list[JsonObject] = []
        for span in ranked:
            if all(span["end"] <= x["start"] or x["end"] <= span["start"] for x in kept):
                kept.append(span)
        taken[id_] = [span["text"] for span in kept[:count]]
    return taken


def several_answers(seed_folder: Path, dev: Sequence[Question]) -> dict[str, list[str]]:
    """Give each test question the number of a reader's answers that scores best on dev."""

    def on_dev(count: int) -> float:
        scores = tally_spans(dev, best_answers(seed_folder / "nbest.json", count)).scores()
        return sum(scores[metric] for metric in METRICS)

    return best_answers(seed_folder / "test_nbest.json", max(range(1, 11), key=on_dev))


def described(scores: Scores, tagger: Scores) -> str:
    """Give the mean, each seed's score, and the tagger's lead with its 95% interval."""
    text = f"{scores.seeds.mean():.1f} ({', '.join(f'{x:.1f}' for x in scores.seeds)})"
    lead = difference(scores, tagger)
    if scores is tagger or not lead.interval:
        return text
    return f"{text}; lead {lead.value:.1f} ({lead.interval[0]:.1f} to {lead.interval[1]:.1f})"


def print_table(folder: Path, seeds: Sequence[str]) -> None:
    dev, questions = (read_questions([folder / name]) for name in ("dev.json", "test.json"))
    tagger, reader = ([folder / name / f"seed_{seed}" for seed in seeds] for name in TASKS)
    predictions = {
        "--task spans": [read_spans(each / "test_predictions.json") for each in tagger],
        "the reader's answer": [read_spans(each / "test_predictions.json") for each in reader],
        "its best few answers": [several_answers(each, dev) for each in reader],
        "the first ten words": [first_words(questions)],
    }
    scores = {
        name: resample([tally_spans(questions, each) for each in by_seed])
        for name, by_seed in predictions.items()
    }
    print(f"| {len(questions)} questions | {' | '.join(METRICS)} |")
    for name, own in scores.items():
        cells = (described(own[metric], scores["--task spans"][metric]) for metric in METRICS)
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.spans", description=__doc__)
    parser.add_argument("file", type=Path, help="MultiSpanQA's valid.json")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/spans"))
    parser.add_argument("--seed", nargs="+", default=SEEDS)
    arguments, more_flags = parser.parse_known_args()

    folder, (known, test) = arguments.output_dir, split(read_json(arguments.file)["data"], 1 / 2)
    flags = [*RECIPE.split(), *more_flags, "--seed", *arguments.seed]
    for name, rows in zip(("train", "dev", "test"), (*split(known, 1 / 4), test)):
        write_json(folder / f"{name}.json", {"data": rows})
        flags += [f"--{name}_file", str(folder / f"{name}.json")]
    for name, task in TASKS.items():
        command = [sys.executable, "run_mrc.py", *task.split(), "--output_dir", str(folder / name)]
        subprocess.run([*command, *flags], check=True, stdout=sys.stderr)
    print_table(folder, arguments.seed)


if __name__ == "__main__":
    main()
