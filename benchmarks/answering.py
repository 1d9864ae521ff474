"""Answering: from a file of questions to a file of answers, with the model already loaded."""

from __future__ import annotations

import subprocess
import sys
from typing import Iterator

from benchmarks.bench import BASE, CHINESE, SMALL, Bench, Row
from benchmarks.turns import Contender, by_turns

DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"


def prediction(bench: Bench) -> Iterator[Row]:
    for label, name, layers, count, target in [
        ("two-layer BERT", SMALL, 2, 2000, 1.4),
        ("4 layers of BERT-base", BASE, 4, 100, 1.3),
    ]:
        model = bench.model(name, layers)
        yield race(bench, label, model, model, count, bench.precision, target)


def int8(bench: Bench) -> Iterator[Row]:
    export = str(bench.scratch / "int8")
    flags = [
        "--model",
        DISTILBERT,
        "--format",
        "onnx",
        "--quantize",
        "int8",
        "--output_dir",
        export,
    ]
    subprocess.run(
        [sys.executable, "run_mrc.py", "export", *flags], check=True, capture_output=True
    )
    yield race(bench, "DistilBERT, int8 against float32", export, DISTILBERT, 64, "float32", 2)


def decoding(bench: Bench) -> Iterator[Row]:
    work = {
        "model": bench.model(CHINESE, 1),
        "files": [str(bench.data / "drcd" / name) for name in ("train_part.json", "dev_part.json")],
        "threads": bench.threads,
    }
    contenders = {name: Contender(f"benchmarks.ours:{name}", work) for name in ("decode", "logits")}
    seconds = [1 / each.rates["share"] for each in by_turns(contenders, bench.rounds).values()]
    label, against = "Decoding and scoring DRCD's 3,524 questions", f"{seconds[1]:.0f} s for logits"
    yield Row(label, f"{seconds[0]:.2f} s", against, 100 * seconds[0] / seconds[1], "%", 2, True)


def race(
    bench: Bench, label: str, our_model: str, model: str, count: int, precision: str, target: float
) -> Row:
    work = {
        "file": bench.questions("squad1/dev-v1.1.json", count),
        "output": str(bench.scratch / "predictions.json"),
        "threads": bench.threads,
        "precision": precision,
    }
    contenders = {
        "ours": Contender("benchmarks.ours:predict", {**work, "model": our_model}),
        **{
            f"in batches of {size}": Contender(
                "benchmarks.peer:predict", {**work, "model": model, "batch": size}
            )
            for size in (8, 32)
        },
    }
    rates = {name: s.rates["questions"] for name, s in by_turns(contenders, bench.rounds).items()}
    ours = rates.pop("ours")
    fastest = max(rates, key=rates.__getitem__)
    label, against = f"Prediction, {label}: questions/s", f"{rates[fastest]:,.1f} {fastest}"
    return Row(label, f"{ours:,.1f}", against, ours / rates[fastest], "×", target)
