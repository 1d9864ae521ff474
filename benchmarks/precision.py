"""Time a training step in float32 and in bfloat16, to find the width from which bfloat16 pays.

GLIBC_TUNABLES=glibc.malloc.hugetlb=1 python -m benchmarks.precision $MRC_TEST_DATA
"""

from __future__ import annotations

import argparse
import statistics
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.bench import SMALL, processor_has_bfloat16
from mrc import machine

if TYPE_CHECKING:
    from mrc.training.job import Job

_PRECISIONS = ("float32", "bfloat16")
_HEAD_SIZE = 64


def seconds_of_steps(job: Job, steps: int) -> list[list[float]]:
    """Give both precisions the same batches by turns, after one that is not timed."""
    import tensorflow.compat.v1 as tf

    from mrc.runs.progress import Progress
    from mrc.training.graph import TrainingGraph
    from mrc.training.interrupts import Interrupts
    from mrc.training.session import open_session
    from mrc.training.step import Stepper

    def timed(stepper: Stepper, step: int) -> float:
        started = time.perf_counter()
        stepper.advance(Progress(step=step))
        return time.perf_counter() - started

    with ExitStack() as stack:
        interrupts, plan, steppers = stack.enter_context(Interrupts()), job.batch_plan(1), []
        for precision in _PRECISIONS:
            own = replace(job, settings=replace(job.settings, precision=precision))
            stack.enter_context(tf.Graph().as_default())
            graph = TrainingGraph(own, 1, plan.steps)
            session = stack.enter_context(open_session(own, {}))
            steppers.append(Stepper(own, plan, graph, session, interrupts))
        return [[timed(each, step) for each in steppers] for step in range(steps + 1)][1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("hidden_sizes", type=int, nargs="*", default=[128, 256, 384])
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()
    if not processor_has_bfloat16():
        parser.error("this processor has no bfloat16 instructions")
    machine.prepare_for_tensorflow()
    from mrc import resolve
    from mrc.cluster import Cluster
    from mrc.training.job import prepare

    given = {
        **{"model": SMALL, "train_file": [str(arguments.data / "squad1/train_part.json")]},
        **{"max_train_examples": 500, "n_batch": 16, "micro_batch": 8, "xla": False},
    }
    job = prepare(resolve.with_defaults("squad", given), Cluster())
    print("| Hidden size | float32, ms | bfloat16, ms | Speed-up | Its range |")
    for size in arguments.hidden_sizes:
        heads = size // _HEAD_SIZE
        config = replace(
            job.config, hidden_size=size, num_attention_heads=heads, intermediate_size=4 * size
        )
        turns = seconds_of_steps(replace(job, config=config), arguments.steps)
        wide, narrow = (1000 * statistics.median(each) for each in zip(*turns))
        ratios = sorted(first / second for first, second in turns)
        result = f"{statistics.median(ratios):.2f}× | {ratios[0]:.2f} to {ratios[-1]:.2f}"
        print(f"| {size} | {wide:.0f} | {narrow:.0f} | {result} |", flush=True)


if __name__ == "__main__":
    main()
