"""What the peak memory of training is made of.

GLIBC_TUNABLES=glibc.malloc.hugetlb=1 python -m benchmarks.memory $MRC_TEST_DATA base
"""

from __future__ import annotations

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.bench import BASE, SMALL, Bench
from benchmarks.training import SQUAD, work_of
from mrc import machine

_WORKS = {"small": (SMALL, 2, SQUAD, 10), "base": (BASE, 4, SQUAD, 1)}
_TURNS = 4  # as in the table


def resident(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) >> 10


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.memory", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", choices=_WORKS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch), 1, "float32")
        with ProcessPoolExecutor(1) as apart:  # it loads PyTorch
            work = apart.submit(work_of, bench, *_WORKS[arguments.work]).result()
        machine.prepare_for_tensorflow()
        import tensorflow as tf

        from benchmarks import ours

        libraries, turns = resident("VmRSS"), ours.train(**work)
        for _ in range(_TURNS):
            next(turns)
        tensors, peak = tf.config.experimental.get_memory_info("CPU:0"), resident("VmHWM")
    kept, most = tensors["current"] >> 20, tensors["peak"] >> 20
    print(f"Python and TensorFlow, loaded: {libraries:,} MB")
    print(f"Tensors that are kept between steps: {kept:,} MB")
    print(f"Other tensors, at their most: {most - kept:,} MB")
    print(f"The rest: {peak - libraries - most:,} MB, of a peak of {peak:,}")


if __name__ == "__main__":
    main()
