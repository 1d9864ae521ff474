"""Each contender of the benchmarks does its work, at a small size."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.bench import SMALL, Bench
from benchmarks.gpu.standalone import without_compiling
from benchmarks.turns import Contender, by_turns


def test_a_turn_in_which_pytorch_compiles_is_taken_again():
    import torch

    double, sizes = torch.compile(lambda x: 2 * x, backend="eager", dynamic=False), [2]

    def take():
        return {"size": len(double(torch.ones(sizes.pop() if len(sizes) > 1 else sizes[0])))}

    assert list(without_compiling(take)) == [{}, {"size": 2}]
    assert list(without_compiling(take)) == [{"size": 2}]
    sizes[:] = [4, 3]
    with pytest.raises(RuntimeError, match="recompile"):
        list(without_compiling(take))


def test_every_engine_gives_the_same_answers(public_data, tmp_path):
    bench = Bench((public_data / "squad1/dev-v1.1.json").parents[1], tmp_path, 1, "float32")
    work = {
        "model": bench.model(SMALL, 2),
        "file": bench.questions("squad1/dev-v1.1.json", 41),
        "threads": bench.threads,
        "precision": "float32",
    }
    ways = {
        **{name: ("ours", name, {}) for name in ("predict", "predict_exported")},
        **{
            engine: ("peer", "predict", {"engine": engine, "batch": 32})
            for engine in ("eager", "compiled", "onnxruntime")
        },
    }
    contenders = {
        name: Contender(
            f"benchmarks.{side}:{function}", {**work, **own, "output": str(tmp_path / name)}
        )
        for name, (side, function, own) in ways.items()
    }
    by_turns(contenders, bench.rounds)
    answers = {name: json.loads((tmp_path / name).read_bytes()) for name in ways}
    assert len(answers["eager"]) == len(answers["predict"]) == 41
    assert answers["eager"] == answers["compiled"] == answers["onnxruntime"]
    assert answers["predict"] == answers["predict_exported"]


def test_the_gpu_benchmark_times_the_product(public_data):
    data = (public_data / "drcd/train_part.json").parents[1]
    sizes = ["--layers=1", "--batch=2", "--steps=1", "--rounds=1", "--precision=float32"]
    command = [sys.executable, "-m", "benchmarks.gpu", "--data", data, *sizes, "--no_compile"]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert ran.returncode == 0, ran.stderr
    print(ran.stdout)
    assert re.findall(r"^\| (\w+) \|.* [\d.]+× \|", ran.stdout, re.M) == ["training", "prediction"]
