"""The verbs on a host whose driver lists GPUs that TensorFlow cannot use."""

import json
import os

import pytest

from tests import cli
from tests.end_to_end.devices import test_commands as in_end_to_end
from tests.end_to_end.devices.test_commands import predicting
from tests.toy import losses

driver = in_end_to_end.driver
short = in_end_to_end.short


def test_ranks_say_that_they_lack_nccl_and_tensorflow_says_nothing(driver, short, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    said = cli.run(*short, ranks=2).stderr
    assert said.count("without NCCL") == 1 and "2 of 4 GPUs" in said
    assert "[1]<std" not in said and "oneDNN" not in said and "absl" not in said


def test_training_and_predict_run_under_op_determinism(toy, toy_run, tmp_path):
    asked = {**os.environ, "TF_DETERMINISTIC_OPS": "1"}
    done = cli.run(*toy, "--deterministic", "--output_dir", tmp_path, env=asked)
    assert "TF32" in done.stderr
    assert losses(tmp_path) == pytest.approx(losses(toy_run), abs=1e-4)
    answer = json.loads(cli.run(*predicting(tmp_path), env=asked).stdout)
    assert answer["text"] == "建於"[answer["start"] : answer["end"]] != ""
