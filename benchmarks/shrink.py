"""F1 against speed for `run-mrc shrink`, on DistilBERT's reader in int8.

python -m benchmarks.shrink $MRC_TEST_DATA FOLDER

Every size is pruned on squad1/train_part.json, scored on SQuAD's whole dev set, and timed against
the teacher in transformers. What FOLDER already holds is not made again. The curve is written
there as shrink.svg.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Mapping

from benchmarks.answering import DISTILBERT, against_transformers
from benchmarks.bench import Bench, exported
from mrc.experiments.html.charts import Line, line_chart
from mrc.experiments.html.page import tag
from mrc.inference.model import Model
from mrc.inference.shrink import hold_out, sample_batches, write_pruned
from mrc.inference.shrink.graph import BlockGraph
from mrc.inference.shrink.pruner import Pruner
from mrc_base.files import atomic_path, read_json, write_text

SPEEDUPS = (2, 2.5, 3, 4)
_QUESTIONS_TIMED = 64
_STYLE = (
    "text{font:12px sans-serif;text-anchor:middle;fill:#333} .y{text-anchor:end} "
    "path{stroke:#ddd} polyline{fill:none;stroke:#2563c9;stroke-width:2} circle{fill:#2563c9;r:4px}"
)


def prune(data: Path, folder: Path) -> None:
    """Do what the command does for each size, but rank the units only once."""
    missing = [each for each in SPEEDUPS if not (folder / f"{each:g}").exists()]
    if not missing:
        return
    model = Model.open(DISTILBERT, {"task": "squad"})
    examples, _ = hold_out(model.task.read([str(data / "squad1/train_part.json")], model.settings))
    with closing(BlockGraph(model, None, None)) as graph:
        pruner = Pruner(graph, model.config, sample_batches(model, examples))
        for speedup in missing:
            with atomic_path(folder / f"{speedup:g}") as draft:
                draft.mkdir()
                write_pruned(draft, model, *pruner.prune(speedup))


def in_int8(folder: Path, speedup: float) -> str:
    """A speedup of 1 is the teacher."""
    source = DISTILBERT if speedup == 1 else str(folder / f"{speedup:g}")
    target = folder / f"{speedup:g}-int8"
    return str(target) if target.exists() else exported(source, str(target), "--quantize", "int8")


def f1_of(data: Path, export: str) -> float:
    dev, output = str(data / "squad1/dev-v1.1.json"), Path(f"{export}-dev")
    if not (output / "predictions.json").exists():
        flags = ["--model", export, "--max_ans_length", "30", "--input", dev, "--output_dir"]
        subprocess.run([sys.executable, "run_mrc.py", "predict", *flags, str(output)], check=True)
    model = Model.open(export)
    examples = model.task.read([dev], model.settings)
    return model.task.score(examples, read_json(output / "predictions.json"))["f1"]


def picture(points: Mapping[float, tuple[float, float]]) -> str:
    """Draw (times as fast, F1) for each speedup, as an SVG file that needs no page around it."""
    notes = [f"--speedup {each:g}" if each > 1 else "the teacher" for each in points]
    line = Line("int8", list(points.values()), 0, notes)
    across = "F1 on SQuAD's dev set, against times the teacher's speed in transformers"
    chart = line_chart("F1 against speed", [line], across, size=(560, 300))
    return tag(
        "svg",
        tag("style", _STYLE),
        tag("rect", width=560, height=300, fill="white"),
        chart,
        xmlns="http://www.w3.org/2000/svg",
        viewBox="0 0 560 300",
        width=560,
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shrink", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    data, folder = arguments.data, arguments.folder
    prune(data, folder)
    exports = {each: in_int8(folder, each) for each in (1, *SPEEDUPS)}
    scores = {each: f1_of(data, export) for each, export in exports.items()}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(data, Path(scratch), 3, "float32")
        named = {f"{each:g}": export for each, export in exports.items()}
        ours, peers = against_transformers(bench, named, DISTILBERT, _QUESTIONS_TIMED, "float32")
        print(bench.describe_machine(), peers, sep="\n")
    points = {each: (ours[f"{each:g}"] / max(peers.values()), scores[each]) for each in exports}
    for each, (times, f1) in points.items():
        print(f"| {each:g} | {f1:.2f} | {ours[f'{each:g}']:.1f} | {times:.2f} |")
    write_text(folder / "shrink.svg", picture(points) + "\n")


if __name__ == "__main__":
    main()
