"""What goes wrong ends the run, on every rank, with its cause."""

import os

import pytest

from tests import cli
from tests.toy import losses, metrics, run_here, saved_steps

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
    from mrc.training.callbacks import evaluation

    monkeypatch.setattr(evaluation, "write_predictions", lambda *_: os.kill(os.getpid(), 15))
    flags = ["--max_steps", 2, "--overwrite", "--output_dir", tmp_path]
    assert "again, without --overwrite, to resume" in run_here(capsys, *toy, *flags, expect=143).err
    assert saved_steps(tmp_path) == [2]


def test_absent_gpus_stop_the_run(toy, tmp_path, capsys):
    said = run_here(capsys, *toy, "--gpu_ids", "0,63", "--output_dir", tmp_path, expect=2)
    assert "--gpu_ids names GPU" in said.err
