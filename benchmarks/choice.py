"""Train small models for multiple choice, and compare their accuracy with chance.

    python -m benchmarks.choice cosmosqa DATA/cosmosqa --output_dir runs/cosmosqa
    python -m benchmarks.choice c3 data/c3 --output_dir runs/c3

Each seed is scored once, at its last step, so the scored questions choose nothing. Other flags go
to `train`, and a stopped command resumes.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from evaluate.choice import accuracy_by_chance, tally_choices
from evaluate.intervals import over_examples, resample
from models.config import BertConfig
from mrc.runs.files import RESULTS
from mrc_base.files import read_json, write_text
from preprocess.choice.files import Columns, read_choices

_COMMON = "--seed 123 456 789 --eval_epochs 0 --bias_correction --precision float32 --threads 1"
_LONGEST_PASSAGE = 100  # characters, in C3's training questions: about half of them


def cosmosqa(data: Path, work: Path) -> tuple[list[str], list[Path]]:
    """Return the flags of the run, and its dev files."""
    recipe = "--task choice --lr 3e-4 --n_batch 16 --micro_batch 4 --train_epochs 2"
    model = ["--model", "google/bert_uncased_L-2_H-128_A-2"]
    train = ["--train_file", str(data / "train_part.csv")]
    return [*recipe.split(), *model, *train], [data / "dev_part.csv"]


def c3(data: Path, work: Path) -> tuple[list[str], list[Path]]:
    """Write a config for random weights, and the training questions that have short passages."""
    questions = read_choices([data / f"c3-{part}-train.json" for part in "dm"], Columns())
    rows = (
        {"context": x.context, "question": x.text, "options": x.options, "answer": x.label}
        for x in questions
        if len(x.context) <= _LONGEST_PASSAGE
    )
    write_text(work / "train.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    config = BertConfig(
        21128,
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=128,
        type_vocab_size=2,
    )
    write_text(work / "config.json", config.to_json_string())
    recipe = "--task c3 --lr 1e-3 --micro_batch 8 --train_epochs 3 --max_seq_length 160 --dropout 0"
    files = {
        "train_file": work / "train.jsonl",
        "bert_config_file": work / "config.json",
        "vocab_file": hf_hub_download("google-bert/bert-base-chinese", "vocab.txt"),
    }
    flags = [*recipe.split(), *(f"--{name}={path}" for name, path in files.items())]
    return flags, [data / f"c3-{part}-dev.json" for part in "dm"]


def print_scores(run: Path, dev_files: list[Path]) -> None:
    dev = read_choices(dev_files, Columns())
    print(f"{len(dev):,} questions; chance {accuracy_by_chance(dev):.1f}")
    for result in read_json(run / RESULTS)["seeds"]:
        chosen = read_json(run / f"seed_{result['seed']}" / "predictions.json")
        interval = over_examples(resample([tally_choices(dev, chosen)])["accuracy"])
        assert interval
        print(
            "seed {seed}: accuracy {accuracy:.1f}".format(**result),
            "(95% interval {:.1f} to {:.1f});".format(*interval),
            "{name} {accuracy:.1f};".format(**result["baseline"]),
            "trained in {train_seconds:.0f} s".format(**result),
        )


def main() -> None:
    recipes = {"cosmosqa": cosmosqa, "c3": c3}
    parser = argparse.ArgumentParser("python -m benchmarks.choice", description=__doc__)
    parser.add_argument("name", choices=recipes)
    parser.add_argument("data", type=Path, help="the folder of the data set's files")
    parser.add_argument("--output_dir", type=Path, required=True)
    arguments, more = parser.parse_known_args()

    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    run = arguments.output_dir / "run"
    flags, dev_files = recipes[arguments.name](arguments.data, arguments.output_dir)
    script = Path(__file__).resolve().parent.parent / "run_mrc.py"
    words = [*_COMMON.split(), *flags, "--dev_file", *dev_files, "--output_dir", run, *more]
    subprocess.run([sys.executable, script, *map(str, words)], check=True, stdout=sys.stderr)
    print_scores(run, dev_files)


if __name__ == "__main__":
    main()
