"""What goes wrong ends the run, on every rank, with its cause."""

import json
import os
import resource
import signal

import pytest

from tests import cli, ranks
from tests.toy import losses, metrics, run_here, saved_steps, value_of

pytestmark = pytest.mark.main_stack

FAILING_RANK = """
import os, sys
from mrc.commands import main
from preprocess.windows.batches import BatchPlan

batch = BatchPlan.batch
def failing(plan, index):
    if index == 5 and os.environ["HOROVOD_RANK"] == "1":
        raise OSError(5, "Input/output error", "features.npy")
    return batch(plan, index)
BatchPlan.batch = failing
sys.exit(main())
"""

ABORTED_SESSION = """
import sys
import tensorflow.compat.v1 as tf
from mrc.commands import main

run, steps = tf.Session.run, []
def failing(session, fetches, feed_dict=None, *rest, **named):
    steps.extend(key for key in feed_dict or () if "dropout_seed" in getattr(key, "name", ""))
    if len(steps) == 10:
        steps.append(None)
        raise getattr(tf.errors, error)(None, None, "out of the blue")
    return run(session, fetches, feed_dict, *rest, **named)
tf.Session.run, error = failing, sys.argv.pop()
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("launcher", "variables"),
    [
        ("srun", {"SLURM_PROCID": "0", "SLURM_NTASKS": "2"}),
        ("mpirun", {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}),
    ],
)
def test_copies_that_cannot_join_stop(toy, tmp_path, launcher, variables):
    run = tmp_path / "run"
    done = cli.run(*toy, "--output_dir", run, env={**os.environ, **variables}, expect=2)
    assert f"{launcher} started 2 copies" in done.stderr
    assert not run.exists()


@pytest.mark.horovod
@pytest.mark.drill
def test_an_error_on_one_rank_ends_all_with_its_cause(toy, tmp_path):
    script = tmp_path / "failing.py"
    script.write_text(FAILING_RANK)
    done = cli.run(*toy, "--output_dir", tmp_path / "run", ranks=2, script=script, expect=1)
    assert "rank 1: features.npy: Input/output error" in done.stderr
    assert not (tmp_path / "run" / "results.json").exists()


@pytest.mark.horovod
@pytest.mark.drill
def test_rank_0_saves_when_another_rank_dies(toy, tmp_path):
    with ranks.started([*toy, "--save_steps", 1000, "--output_dir", tmp_path], 2) as job:
        assert job.wait_until(lambda: "step 3/30" in job.said()), job.said()
        job.processes[1].kill()
        said = job.finish([1, -signal.SIGKILL])
    assert "stops because another rank did" in said
    assert saved_steps(tmp_path) == [len(losses(tmp_path))]


@pytest.mark.parametrize("error", ["AbortedError", "OutOfRangeError"])
def test_tensorflow_neither_restarts_nor_ends_in_silence(toy, tmp_path, error):
    script = tmp_path / "aborted.py"
    script.write_text(ABORTED_SESSION)
    done = cli.run(*toy, "--output_dir", tmp_path / "run", error, script=script, expect=1)
    assert ("lost its variables" if error == "AbortedError" else "out of the blue") in done.stderr
    assert not (tmp_path / "run" / "results.json").exists()


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_checkpoint(toy, tmp_path, capsys):
    flags = ["--lr", 1e30, "--save_steps", 1, "--output_dir", tmp_path]
    said = run_here(capsys, *toy, *flags, expect=1)
    assert "not finite in float32" in said.err and "lower --lr" in said.err
    assert saved_steps(tmp_path)[-1] == len(losses(tmp_path))


def test_a_static_scale_that_keeps_overflowing_stops_with_advice(toy, tmp_path, capsys):
    flags = ["--precision", "float16", "--loss_scale", 2**40, "--loss_scale_mode", "static"]
    said = run_here(capsys, *toy, *flags, "--output_dir", tmp_path, expect=1)
    assert "keeps overflowing" in said.err and "lower --loss_scale" in said.err


def test_a_dynamic_scale_stops_at_its_floor(toy, tmp_path, capsys):
    flags = ["--precision", "float16", "--loss_scale", 4, "--lr", 1e6]
    said = run_here(capsys, *toy, *flags, "--output_dir", tmp_path, expect=1)
    assert "keeps overflowing at loss scale 1." in said.err


def test_one_batch_whose_loss_overflows_costs_one_halving(toy, tmp_path, capsys, monkeypatch):
    from mrc.training.graph import TrainingGraph

    feed = TrainingGraph.training_feed

    def spoilt(graph, windows, weights, index, place):
        return feed(graph, windows, weights * (float("inf") if index == 2 else 1), index, place)

    monkeypatch.setattr(TrainingGraph, "training_feed", spoilt)
    flags = ["--precision", "float16", "--loss_scale", 64, "--max_steps", 4]
    assert "batch is skipped" in run_here(capsys, *toy, *flags, "--output_dir", tmp_path).err
    assert [record["loss_scale"] for record in metrics(tmp_path)[:4]] == [64, 64, 32, 32]


def test_a_signal_during_the_last_scoring_still_saves(toy, tmp_path, capsys, monkeypatch):
    from mrc.training import loop

    monkeypatch.setattr(loop, "write_predictions", lambda *_: os.kill(os.getpid(), 15))
    flags = ["--max_steps", 2, "--overwrite", "--output_dir", tmp_path]
    assert "again, without --overwrite, to resume" in run_here(capsys, *toy, *flags, expect=143).err
    assert saved_steps(tmp_path) == [2]


@pytest.mark.drill
def test_running_out_of_memory_suggests_a_micro_batch(toy, tmp_path):
    config = json.loads(value_of(toy, "--bert_config_file").read_text())
    (tmp_path / "config.json").write_text(json.dumps({**config, "num_attention_heads": 64}))
    row = {
        "context": "東" * 500,
        "question": "何",
        "answers": {"text": ["東"], "answer_start": [0]},
    }
    (tmp_path / "long.json").write_text(json.dumps([row] * 512))  # 32 GB of attention
    flags = [
        *("--bert_config_file", tmp_path / "config.json", "--train_file", tmp_path / "long.json"),
        *("--n_batch", 512, "--micro_batch", 512, "--output_dir", tmp_path / "run"),
    ]
    with ranks.started([*toy, *flags]) as job:
        resource.prlimit(job.processes[0].pid, resource.RLIMIT_AS, (16 * 2**30, 16 * 2**30))
        assert "Try --micro_batch 256" in job.finish(2)


def test_absent_gpus_stop_the_run(toy, tmp_path, capsys):
    said = run_here(capsys, *toy, "--gpu_ids", "0,63", "--output_dir", tmp_path, expect=2)
    assert "--gpu_ids names GPU" in said.err
