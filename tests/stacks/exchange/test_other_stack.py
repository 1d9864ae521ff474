"""What one stack stores, another opens."""

import json
import os
import signal
import subprocess

import numpy as np

from tests import cli, ranks
from tests.toy import results, saved_steps, value_of


def on_main_stack(*arguments):
    words = [os.environ["MRC_MAIN_PYTHON"], *cli.command(*arguments)[1:]]
    return subprocess.run(words, check=True, capture_output=True, encoding="utf-8")


def assert_answers_as(run, predicted):
    ours, theirs = (
        json.loads((f / "nbest.json").read_bytes()) for f in (predicted, run / "seed_1")
    )
    assert [spans[0]["text"] for spans in ours.values()] == [s[0]["text"] for s in theirs.values()]
    scores = [[spans[0]["score"] for spans in each.values()] for each in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=1e-4)


def prediction(toy, run, folder):
    model, questions = run / "seed_1" / "best", value_of(toy, "--dev_file")
    return ["predict", "--model", model, "--input", questions, "--output_dir", folder]


def test_the_main_stack_opens_our_model(toy, toy_run, tmp_path):
    on_main_stack(*prediction(toy, toy_run, tmp_path))
    assert_answers_as(toy_run, tmp_path)


def test_the_main_stack_resumes_our_run_and_we_open_its_model(toy, tmp_path):
    run = tmp_path / "run"
    with ranks.started([*toy, "--output_dir", run]) as job:
        assert job.wait_until(lambda: saved_steps(run)), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1" in on_main_stack(*toy, "--output_dir", run).stderr
    assert results(run)["seeds"][0]["steps_trained"] == 30
    cli.run(*prediction(toy, run, tmp_path / "predicted"))
    assert_answers_as(run, tmp_path / "predicted")
