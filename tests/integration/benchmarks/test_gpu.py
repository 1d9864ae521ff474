"""The exported step, run by JAX, gives the product's losses, updates and logits."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from benchmarks.gpu import standalone
from benchmarks.gpu.export import compiled_job, export
from benchmarks.gpu.workload import SEED, Workload
from mrc.commands.doctor.check import write_job
from mrc.runs.progress import Progress
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.session import open_session
from mrc.training.step import Stepper
from preprocess.windows.batches import prediction_batches


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    files = tmp_path_factory.mktemp("job")
    write_job(files, width=16, layers=1)
    flags = {
        "model": None,
        "bert_config_file": str(files / "config.json"),
        "vocab_file": str(files / "vocab.txt"),
        "max_seq_length": 128,
        "scorer": "squad",
        "lr": 1e-2,
        "warmup_rate": 0.005,  # one step, so that the rate depends on the fed-back counter
    }
    return Workload("", str(files / "train.json"), 4, 3, "float32", flags)


def test_the_exported_programs_compute_what_the_product_does(workload, tmp_path):
    job = compiled_job(workload)
    export(workload, job, tmp_path)
    train, plan = job.splits["train"], job.batch_plan(SEED)
    windows = np.concatenate(workload.batches(job))
    parts = prediction_batches(train.lengths[windows], job.micro_batch, few_shapes=True)
    with tf.Graph().as_default():
        graph = TrainingGraph(job, SEED, plan.steps)
        variables = {each.op.name: each for each in tf.global_variables()}
        with open_session(job, {}) as session, Interrupts() as interrupts:
            before = {name: value.copy() for name, value in session.values(variables).items()}
            logits = [session.run(graph.outputs, graph.feed(train, windows[p])) for p in parts]
            stepper, progress = Stepper(job, plan, graph, session, interrupts), Progress()
            updates = [stepper.advance(progress) for _ in range(workload.steps)]
            after = session.values(variables)

    predicted = standalone.Exported(tmp_path, standalone.PREDICTION, before).turn()
    for ours, theirs in zip(predicted, logits, strict=True):
        for name in ("start_logits", "end_logits"):
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-5)

    exported = standalone.Exported(tmp_path, standalone.TRAINING, before)
    donated = list(exported.state.values())
    reports = [each["report"] for each in exported.turn()]
    np.testing.assert_allclose(reports, np.array(updates, float), rtol=1e-4)
    assert len({update.lr for update in updates}) == workload.steps
    assert all(array.is_deleted() for array in donated)
    moved = {name for name in variables if (after[name] != before[name]).any()}
    assert {"global_step", "bert/embeddings/word_embeddings"} <= moved <= exported.state.keys()
    for name, value in exported.state.items():
        change = after[name] - before[name]
        # A gradient that is 0 in exact arithmetic leaves a change of pure rounding error.
        margin = 1e-3 * np.abs(change).max() + (1e-4 if name in graph.weights else 0)
        np.testing.assert_allclose(value - before[name], change, atol=margin, err_msg=name)


def test_the_folder_runs_by_itself_in_bfloat16(workload, tmp_path):
    workload = replace(workload, precision="bfloat16", steps=1)
    export(workload, compiled_job(workload), tmp_path)
    (step,) = tmp_path.glob("training_*.mlir")
    products = re.findall(r"stablehlo\.dot.*", step.read_text())
    assert sum("xbf16>" in line for line in products) > 0.8 * len(products)
    assert not re.search(r"custom_call|= \"?mhlo\.", step.read_text())

    for absent in ("benchmarks", "mrc", "tensorflow"):  # beside the script, these are found first
        (tmp_path / f"{absent}.py").write_text("raise ImportError")
    command = [sys.executable, tmp_path / "run.py", "--no_compile", "--rounds=1"]
    quick = {**os.environ, "XLA_FLAGS": "--xla_backend_optimization_level=0"}
    ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=quick)
    assert ran.returncode == 0, ran.stderr
    assert "compiled step alone" in ran.stdout
    rows = re.findall(r"^\| (\w+) \| [\d,.]+ \| [\d,.]+ eager.* \| [\d.]+×", ran.stdout, re.M)
    assert rows == ["training", "prediction"]
