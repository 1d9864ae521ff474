"""What comes before training and after it, each measured as a whole process."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from typing import Iterator

from benchmarks.bench import CHINESE, SMALL, Bench, Row
from mrc.huge_pages import with_huge_pages

LARGE_READER = "google-bert/bert-large-uncased-whole-word-masking-finetuned-squad"

_TELL_THE_PEAK = """
from mrc.commands import main
assert main() == 0
print(open("/proc/self/status").read())
"""
_MARK_THE_IMPORT = """
import sys
from mrc import machine
machine.prepare_for_tensorflow()
import tensorflow.compat.v1
print("imported", file=sys.stderr, flush=True)
from mrc.commands import main
main()
"""


def preprocessing(bench: Bench) -> Iterator[Row]:
    model, file = bench.model(CHINESE, 1), bench.questions("cmrc2018/cmrc2018_train.json")
    ours, theirs = [], []
    for turn in range(bench.rounds):
        cache, output = bench.scratch / f"cold-{turn}", bench.scratch / f"dump-{turn}"
        flags = [
            "--model",
            model,
            "--train_file",
            file,
            "--cache_dir",
            cache,
            "--output_dir",
            output,
        ]
        ours.append(_seconds("run_mrc.py", "preprocess", "--task", "cmrc2018", *flags))
        theirs.append(_seconds("-m", "benchmarks.peer_features", model, file, output / "peer.npz"))
    we, they = statistics.median(ours), statistics.median(theirs)
    yield Row(
        "Preprocessing CMRC's training set", f"{we:.2f} s", f"{they:.1f} s", they / we, "×", 3
    )

    import numpy as np

    (index,) = cache.rglob("example_index.npy")
    size = sum(path.stat().st_size for path in index.parent.iterdir()) / len(np.load(index))
    yield Row("Its store, for one window", "", "", size, " B", 1000, at_most=True)


def startup(bench: Bench) -> Iterator[Row]:
    seconds = statistics.median(_seconds("run_mrc.py", "--help") for _ in range(3 * bench.rounds))
    yield Row("`--help`", "", "", seconds, " s", 0.3, at_most=True)

    flags = [
        *("--task", "squad", "--model", bench.model(SMALL, 2), "--seed", 1),
        *(
            "--train_file",
            bench.data / "squad1" / "train_part.json",
            "--precision",
            bench.precision,
        ),
        *(
            "--max_steps",
            1,
            "--log_interval",
            1,
            "--overwrite",
            "--output_dir",
            bench.scratch / "run",
        ),
    ]
    _, *warm = (_seconds_to_first_step(flags) for _ in range(bench.rounds + 1))
    label = "From TensorFlow's import to the end of the first step"
    yield Row(label, "", "", statistics.median(warm), " s", 3, at_most=True)


def export_memory(bench: Bench) -> Iterator[Row]:
    """Of a large model, beside which TensorFlow's own half gigabyte counts for little."""
    folder = bench.scratch / "onnx"
    words = ["export", "--model", LARGE_READER, "--format", "onnx", "--output_dir", str(folder)]
    command = [sys.executable, "-c", _TELL_THE_PEAK, *words]
    said = subprocess.check_output(command, text=True, env=with_huge_pages(os.environ))
    peak = int(said.split("VmHWM:")[1].split()[0]) / 2**10
    weights = (folder / "model.onnx").stat().st_size / 2**20
    label = "Peak MB of BERT-large's ONNX export"
    yield Row(label, f"{peak:,.0f}", f"{weights:,.0f} of weights", peak / weights, "×", 3, True)


def _seconds(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def _seconds_to_first_step(flags: list[object]) -> float:
    command = [sys.executable, "-c", _MARK_THE_IMPORT, *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        lines = [(line, time.perf_counter()) for line in process.stdout or ()]
    imported, stepped = (
        next(moment for line, moment in lines if mark in line)
        for mark in (b"imported", b"step 1/1")
    )
    return stepped - imported
