"""With no data and no model, a task learns its built-in sample."""

import os

import pytest

from tests import cli
from tests.toy import results, run_here


def test_the_first_command_of_the_readme(tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
    done = cli.run("--task", "drcd", ranks=4, cwd=tmp_path, env=offline)
    first, *_, last = done.stdout.splitlines()
    assert first == last and "sample" in first and "download --task drcd" in first
    (run,) = tmp_path.glob("runs/drcd/sample_*")
    assert results(run)["sample"] is True
    assert [seed["em"] > 70 for seed in results(run)["seeds"]] == [True, True]


@pytest.mark.parametrize(("task", "precision"), [("cmrc", "float16"), ("squad", "bfloat16")])
def test_the_other_samples_are_learnt_in_sixteen_bits(tmp_path, capsys, task, precision):
    flags = ["--task", task, "--precision", precision, "--seed", 123, "--threads", 1]
    run_here(capsys, *flags, "--output_dir", tmp_path)
    assert results(tmp_path)["mean"]["em"] > 70


def test_an_untrained_model_scores_near_zero(tmp_path, capsys):
    run_here(capsys, "--task", "drcd", "--max_steps", 0, "--seed", 123, "--output_dir", tmp_path)
    assert results(tmp_path)["mean"]["em"] < 5


@pytest.mark.parametrize("flag", ["--model", "--data_dir", "--dev_file", "--vocab_file"])
def test_a_data_or_model_flag_never_falls_back_to_the_sample(tmp_path, capsys, monkeypatch, flag):
    monkeypatch.chdir(tmp_path)
    said = run_here(capsys, "--task", "squad", flag, tmp_path, expect=2)
    assert "no training data" in said.err and "download --task squad" in said.err
