"""Where all the time of a step or a prediction goes, on one thread, so that the parts add up.

GLIBC_TUNABLES=glibc.malloc.hugetlb=1 python -m benchmarks.profile $MRC_TEST_DATA
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Generator, Mapping
from unittest import mock

from benchmarks.bench import BASE, CHINESE, SMALL, Bench
from benchmarks.training import DRCD, OUR_OVERLAP, SQUAD, work_of
from mrc import machine

_KINDS = {  # by a part of the op's type; the first that fits
    "attention's products": ("BatchMatMul",),
    "dense products": ("MatMul",),
    "softmax": ("Softmax",),
    "random bits": ("Random",),
    "summing gradients, and the update": ("Assign", "Apply", "Scatter", "L2Loss", "MulNoNan"),
    "gathers and copies": ("Gather", "Segment", "Concat", "Pack", "Unpack", "Slice", "Transpose"),
    "element-wise ops and sums": ("",),
}
_BETWEEN, _OUTSIDE = "between ops", "outside the session"


def shares(work: Generator[Mapping[str, float], None, None]) -> dict[str, float]:
    """Of one turn, after one that warms up. The cost of tracing counts as between ops."""
    import tensorflow.compat.v1 as tf

    run, options = tf.Session.run, tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE)
    traces, inside = [], []

    def traced(
        session: tf.Session, fetches: object, feed_dict: object = None, *_: object, **__: object
    ) -> object:
        traces.append(tf.RunMetadata())
        began = time.perf_counter()
        result = run(session, fetches, feed_dict, options, traces[-1])
        inside.append(time.perf_counter() - began)
        return result

    next(work)
    with mock.patch.object(tf.Session, "run", traced):
        began = time.perf_counter()
        next(work)
        total = time.perf_counter() - began
    work.close()
    microseconds: Counter[str] = Counter()
    for node in (n for trace in traces for d in trace.step_stats.dev_stats for n in d.node_stats):
        op = node.timeline_label.partition(" = ")[2].partition("(")[0]
        kind = next(kind for kind, parts in _KINDS.items() if any(part in op for part in parts))
        microseconds[kind] += node.op_end_rel_micros - node.op_start_rel_micros
    seconds = {kind: microseconds[kind] / 1e6 for kind in _KINDS}
    seconds.update({_BETWEEN: sum(inside) - sum(seconds.values()), _OUTSIDE: total - sum(inside)})
    return {kind: each / total for kind, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.profile", description=__doc__)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    machine.prepare_for_tensorflow()
    from benchmarks import ours

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch), 1, "float32", threads=1)

        def predict(name: str, layers: int, count: int) -> ours.Work:
            file, output = bench.questions("squad1/dev-v1.1.json", count), f"{scratch}/out.json"
            return ours.predict(bench.model(name, layers), file, output, 1, "float32")

        drcd = {**work_of(bench, CHINESE, 2, DRCD, steps=1), "window_overlap": OUR_OVERLAP}
        works = {
            "DRCD step": ours.train(**drcd),
            "two-layer step": ours.train(**work_of(bench, SMALL, 2, SQUAD, steps=5)),
            "base step": ours.train(**work_of(bench, BASE, 4, SQUAD, steps=1)),
            "two-layer prediction": predict(SMALL, 2, 1000),
            "base prediction": predict(BASE, 4, 40),
        }
        columns = {name: shares(work) for name, work in works.items()}
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for kind in [*_KINDS, _BETWEEN, _OUTSIDE]:
        print(f"| {kind} | {' | '.join(f'{each[kind]:.0%}' for each in columns.values())} |")


if __name__ == "__main__":
    main()
