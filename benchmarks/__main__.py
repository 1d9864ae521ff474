"""Run the benchmarks, and print their table as Markdown."""

from __future__ import annotations

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from benchmarks import answering, families, preparing, training
from benchmarks.bench import Bench, Row

BENCHMARKS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "drcd": partial(training.epoch, "DRCD", training.DRCD),
    "cmrc": partial(training.epoch, "CMRC", training.CMRC),
    "small": training.small_model,
    "base": training.base_width,
    "families": families.each_family,
    "ranks": training.two_ranks,
    "predict": answering.prediction,
    "int8": answering.int8,
    "export": preparing.export_memory,
    "decode": answering.decoding,
    "preprocess": preparing.preprocessing,
    "startup": preparing.startup,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--rounds", type=int, default=3, help="timed turns for each contender")
    parser.add_argument(
        "--precision", choices=["float32", "float16", "bfloat16"], default="float32"
    )
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder that docs/testing.md describes")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MRC_CACHE"] = scratch
        bench = Bench(Path(arguments.data), Path(scratch), arguments.rounds, arguments.precision)
        print(f"{bench.describe_machine()}\n")
        print("| Work | We | Against | Result | Target | |\n|---|---|---|---|---|---|", flush=True)
        for name in arguments.only:
            for row in BENCHMARKS[name](bench):
                print(row.markdown(), flush=True)


if __name__ == "__main__":
    main()
