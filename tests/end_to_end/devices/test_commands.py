"""The verbs on a host whose driver lists GPUs that TensorFlow cannot use."""

import pytest

from tests.toy import run_here
from tests.unit.devices.stand_ins import with_a_driver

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


def test_a_sweep_stops_before_its_first_trial(driver, short, capsys):
    sweep = ["sweep", *short, "--space", "dropout=choice(0)"]
    assert CANNOT in run_here(capsys, *sweep, "--device", "gpu", expect=2).err
