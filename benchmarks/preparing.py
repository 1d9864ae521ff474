"""The waits before training, each timed as a whole process."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from typing import Iterator

from benchmarks.bench import CHINESE, SMALL, Bench, Row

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
