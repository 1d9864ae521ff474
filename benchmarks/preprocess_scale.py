"""Time and peak memory of `preprocess` as the data grows.

python benchmarks/preprocess_scale.py path/to/cmrc2018_train.json
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Dict, Iterator

ROOT = Path(__file__).resolve().parent.parent
MODEL = "google-bert/bert-base-chinese"
LONG_PASSAGES, LONG_TOKENS, LONG_QUESTIONS = 300, 30_000, 40

Paragraph = Dict[str, Any]


def copies(paragraphs: list[Paragraph], count: int) -> Iterator[Paragraph]:
    """Each copy ends differently, so that none can be shared, and its offsets stay right."""
    for copy in range(count):
        for paragraph in paragraphs:
            questions = [{**qa, "id": f"{qa['id']}_{copy}"} for qa in paragraph["qas"]]
            yield {"context": f"{paragraph['context']} {copy}", "qas": questions}


def long_passages(paragraphs: list[Paragraph], token_counts: list[int]) -> Iterator[Paragraph]:
    """Random paragraphs joined end to end, with some of their questions."""
    generator = random.Random(0)
    for number in range(LONG_PASSAGES):
        context, questions, tokens = "", [], 0
        for index in generator.sample(range(len(paragraphs)), len(paragraphs)):
            for qa in paragraphs[index]["qas"]:
                answer = qa["answers"][0]
                moved = {**answer, "answer_start": answer["answer_start"] + len(context)}
                questions.append({**qa, "id": f"{qa['id']}_{number}", "answers": [moved]})
            context += paragraphs[index]["context"] + "\n"
            tokens += token_counts[index]
            if tokens >= LONG_TOKENS:
                break
        yield {"context": context, "qas": generator.sample(questions, LONG_QUESTIONS)}


def make_inputs(train_file: Path, folder: Path) -> list[Path]:
    sys.path.insert(0, str(ROOT))
    from mrc_base.files import read_json, write_json
    from mrc_base.model_files import find_model
    from tokenizations.tokenizer import Tokenizer

    paragraphs = [
        each for article in read_json(train_file)["data"] for each in article["paragraphs"]
    ]
    tokenizer = Tokenizer(find_model(MODEL, weights=False).vocab, do_lower_case=True)
    bounds = tokenizer.encode(paragraph["context"] for paragraph in paragraphs).bounds
    inputs = {
        folder / "1x.json": copies(paragraphs, 1),
        folder / "10x.json": copies(paragraphs, 10),
        folder / "long.json": long_passages(paragraphs, (bounds[1:] - bounds[:-1]).tolist()),
    }
    for path, made in inputs.items():
        write_json(path, {"data": [{"paragraphs": list(made)}]}, indent=None)
    return list(inputs)


def measure(train_file: Path, output: Path, cache: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of one whole process."""
    command = [sys.executable, str(ROOT / "run_mrc.py"), "preprocess", "--task", "cmrc2018"]
    command += ["--train_file", str(train_file), "--model", MODEL]
    command += ["--output_dir", str(output), "--cache_dir", str(cache)]
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - began, usage.ru_maxrss * unit / 1e6


def megabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train_file", type=Path, help="CMRC 2018's training set, in SQuAD's layout")
    train_file = parser.parse_args().train_file
    with tempfile.TemporaryDirectory() as scratch:
        # A child starts with its parent's peak memory, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            inputs = pool.submit(make_inputs, train_file, Path(scratch)).result()
        print("| Input | Questions | Windows | Seconds | Peak MB | Cache MB | Dump MB |")
        print("|---|---|---|---|---|---|---|")
        for path in inputs:
            output, cache = path.with_suffix(".output"), path.with_suffix(".cache")
            seconds, peak = measure(path, output, cache)
            report = json.loads((output / "report.json").read_bytes())["train"]
            print(
                f"| {path.stem} | {report['questions']:,} | {report['windows']:,} | {seconds:.1f} "
                f"| {peak:.0f} | {megabytes_in(cache):.0f} | {megabytes_in(output):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
