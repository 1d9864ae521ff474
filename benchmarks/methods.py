"""What each method of training gives the two-layer BERT on SQuAD, over three seeds.

    python benchmarks/methods.py path/to/data runs/methods plain steps_of_32

Methods are chosen on one half of the dev set's articles, and reported on the other, as test data.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

RUN_MRC = [sys.executable, str(Path(__file__).resolve().parent.parent / "run_mrc.py")]
RECIPE = """
    --task squad --model google/bert_uncased_L-2_H-128_A-2 --lr 5e-4 --bias_correction true
    --seed 123 456 789 --threads 1 --precision float32 --eval_epochs 0
"""
SHORT = "--train_epochs 1 --max_seq_length 128 --max_dev_examples 2000 --max_test_examples 2000"
PLAIN = f"{SHORT} --window_overlap 32"
LONG = "--train_epochs 6 --max_ans_length auto"
METHODS = {
    "plain": PLAIN,
    "steps_of_32": f"{SHORT} --doc_stride 32",
    "negative_windows": f"{PLAIN} --negative_windows 0",
    "layer_decay": f"{PLAIN} --layer_decay 0.8",
    "freeze_layers": f"{PLAIN} --freeze_layers 1",
    "ema": f"{PLAIN} --ema 0.99",
    "max_ans_length": f"{PLAIN} --max_ans_length auto",
    "teacher": f"{PLAIN} --teacher {{teacher}}",
    "full_plain": "",
    "full_teacher": "--teacher {teacher}",
    "long_plain": LONG,
    "long_teacher": f"{LONG} --teacher {{teacher}}",
}


def write_halves(data: Path, folder: Path) -> list[Path]:
    articles = json.loads((data / "squad1" / "dev-v1.1.json").read_bytes())["data"]
    halves = [folder / "choose.json", folder / "report.json"]
    folder.mkdir(parents=True, exist_ok=True)
    for first, path in enumerate(halves):
        if not path.exists():
            path.write_text(json.dumps({"data": articles[first::2]}), "ascii")
    return halves


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("methods", nargs="+", choices=METHODS)
    parser.add_argument("--teacher", default="distilbert/distilbert-base-cased-distilled-squad")
    arguments = parser.parse_args()
    choose, report = write_halves(arguments.data, arguments.output)
    train = arguments.data / "squad1" / "train_part.json"
    for name in arguments.methods:
        flags = [word.format(teacher=arguments.teacher) for word in METHODS[name].split()]
        files = ["--train_file", train, "--dev_file", choose, "--test_file", report]
        words = [*RECIPE.split(), *flags, *files, "--output_dir", arguments.output / name]
        subprocess.run([*RUN_MRC, *map(str, words)], check=True)


if __name__ == "__main__":
    main()
