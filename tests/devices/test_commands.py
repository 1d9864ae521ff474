"""The verbs on a host whose driver lists GPUs that TensorFlow cannot use."""

import json
import os

import pytest

from tests import cli
from tests.devices.stand_ins import with_a_driver
from tests.toy import losses, run_here

CANNOT = "that TensorFlow cannot use"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    for name, value in with_a_driver(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def short(toy, tmp_path):
    return [*toy, "--max_steps", 2, "--num_layers", 1, "--output_dir", tmp_path / "run"]


def predicting(run):
    return [
        "predict",
        "--model",
        run / "seed_1" / "best",
        "--question",
        "何時",
        "--context",
        "建於",
    ]


def test_auto_warns_first_and_last(driver, short, tmp_path, capsys):
    said = run_here(capsys, *short).err
    assert CANNOT in said.splitlines()[0] and CANNOT in said.splitlines()[-2]
    assert "3 of 4 GPUs" in said and "12.0 is newer" in said
    assert CANNOT in (tmp_path / "run" / "log.txt").read_text("utf-8")
    assert "GPU" not in run_here(capsys, *short, "--device", "cpu").err


def test_gpu_stops_before_any_work(driver, short, tmp_path, capsys):
    assert CANNOT in run_here(capsys, *short, "--device", "gpu", expect=2).err
    assert not (tmp_path / "run").exists()


def test_predict_does_the_same(driver, toy_run, capsys):
    assert CANNOT in run_here(capsys, *predicting(toy_run)).err
    assert CANNOT in run_here(capsys, *predicting(toy_run), "--device", "gpu", expect=2).err
    assert "GPU" not in run_here(capsys, *predicting(toy_run), "--device", "cpu").err


@pytest.mark.main_stack
def test_a_sweep_stops_before_its_first_trial(driver, short, capsys):
    sweep = ["sweep", *short, "--space", "dropout=choice(0)"]
    assert CANNOT in run_here(capsys, *sweep, "--device", "gpu", expect=2).err


@pytest.mark.horovod
@pytest.mark.drill
def test_ranks_say_that_they_lack_nccl_and_tensorflow_says_nothing(driver, short, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    said = cli.run(*short, ranks=2).stderr
    assert said.count("without NCCL") == 1 and "2 of 4 GPUs" in said
    assert "[1]<std" not in said and "oneDNN" not in said and "absl" not in said


@pytest.mark.drill
def test_training_and_predict_run_under_op_determinism(toy, toy_run, tmp_path):
    asked = {**os.environ, "TF_DETERMINISTIC_OPS": "1"}
    done = cli.run(*toy, "--deterministic", "--output_dir", tmp_path, env=asked)
    assert "TF32" in done.stderr
    assert losses(tmp_path) == pytest.approx(losses(toy_run), abs=1e-4)
    answer = json.loads(cli.run(*predicting(tmp_path), env=asked).stdout)
    assert answer["text"] == "建於"[answer["start"] : answer["end"]] != ""
