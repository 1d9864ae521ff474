"""Time BERT-base's training step and prediction on DRCD, against transformers at its best.

With --export, write the compiled step into a folder instead, for a machine without TensorFlow.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import CHINESE, Bench
from benchmarks.gpu import standalone
from benchmarks.gpu.workload import Workload
from benchmarks.turns import Contender, by_turns
from mrc import machine

_OURS = {standalone.TRAINING: "repeat_steps", standalone.PREDICTION: "repeat_windows"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--export", type=Path, metavar="FOLDER", help="then run FOLDER/run.py")
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--model", default=CHINESE, help="a BERT")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=50, help="in a turn")
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    standalone.add_timing_flags(parser)
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder described in docs/contributing.md")

    file = str(Path(arguments.data, "drcd", "train_part.json"))
    workload = Workload(
        arguments.model, file, arguments.batch, arguments.steps, arguments.precision
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MRC_CACHE"] = scratch
        if arguments.export:
            _export(replace(workload, flags={"num_layers": arguments.layers}), arguments.export)
        else:
            _time_product(workload, Path(scratch), arguments)


def _export(workload: Workload, folder: Path) -> None:
    machine.prepare_for_tensorflow()
    from benchmarks.gpu.export import compiled_job, export

    export(workload, compiled_job(workload), folder)
    megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 2**20
    print(f"Wrote {megabytes:.1f} MiB. Copy {folder} to the GPU's machine, and run its run.py.")


def _time_product(workload: Workload, folder: Path, arguments: argparse.Namespace) -> None:
    bench = Bench(Path(arguments.data), folder, arguments.rounds, workload.precision)
    with ProcessPoolExecutor(1) as apart:  # this process loads PyTorch, and not TensorFlow too
        model = apart.submit(bench.model, workload.model, arguments.layers).result()
    workload = replace(workload, model=model)
    with ProcessPoolExecutor(1) as apart:
        has_gpu = apart.submit(_write_windows, workload, folder).result()

    print("This times run-mrc itself, with its input. The peer's batches are on the device.\n")
    standalone.print_heading(folder, "tensorflow", has_gpu, bench.rounds)
    for work in arguments.only:
        contenders = {
            standalone.OURS: Contender(f"benchmarks.ours:{_OURS[work]}", {"workload": workload}),
            **{
                name: Contender("benchmarks.gpu.standalone:peer", way)
                for name, way in standalone.peers(folder, work, arguments.compile_mode).items()
            },
        }
        standings = by_turns(contenders, bench.rounds, warm_up_together=False)
        standalone.print_row(work, {name: s.rates["windows"] for name, s in standings.items()})


def _write_windows(workload: Workload, folder: Path) -> bool:
    """Write what the peer reads, and return whether TensorFlow has a GPU."""
    machine.prepare_for_tensorflow()
    job = workload.job()
    workload.write(job, folder, {})
    return job.cluster.gpu is not None


if __name__ == "__main__":
    main()
