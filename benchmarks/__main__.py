"""Run the benchmarks, and print their table as Markdown."""

from __future__ import annotations

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from benchmarks import answering, families, preparing, training
from benchmarks.bench import AVX2_ONLY, Bench, Row, processor_has_bfloat16
from benchmarks.turns import by_turns

BENCHMARKS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "drcd": partial(training.epoch, "DRCD", training.DRCD, 1.8),
    "cmrc": partial(training.epoch, "CMRC", training.CMRC, 1.7),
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
    parser.add_argument("--isa", choices=["native", "avx2"], default="native", help="of both sides")
    parser.add_argument(
        "--every_peer", action="store_true", help="add the batch sizes that are slower on a CPU"
    )
    parser.add_argument(
        "--warm_cache",
        action="store_true",
        help="time nothing, and compile the peers of drcd, base and predict into Inductor's cache",
    )
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder described in docs/contributing.md")
    avx2_only, has_gpu = arguments.isa == "avx2", _has_gpu()
    if (
        arguments.precision == "bfloat16"
        and not has_gpu
        and (avx2_only or not processor_has_bfloat16())
    ):
        parser.error("without bfloat16 instructions the peer is at its fastest in float32")
    os.environ.update(AVX2_ONLY if avx2_only else {})

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MRC_CACHE"] = scratch
        bench = Bench(
            Path(arguments.data),
            Path(scratch),
            arguments.rounds,
            arguments.precision,
            avx2_only=avx2_only,
            every_peer=arguments.every_peer or has_gpu,
        )
        if arguments.warm_cache:
            return _warm_cache(bench)
        print(f"{bench.describe_machine()}\n")
        print("| Work | We | Against | Result | Target | |\n|---|---|---|---|---|---|", flush=True)
        for name in arguments.only:
            for row in BENCHMARKS[name](bench):
                print(row.markdown(), flush=True)


def _warm_cache(bench: Bench) -> None:
    fields = [*training.wide_peers(bench), *dict(answering.prediction_contenders(bench)).values()]
    for field in fields:
        by_turns({name: each for name, each in field.items() if "compiled" in name}, rounds=0)


def _has_gpu() -> bool:
    import torch

    return bool(torch.cuda.is_available())


if __name__ == "__main__":
    main()
