"""--task classify through every verb."""

import json

import numpy as np
import pytest

from mrc.commands import main
from mrc.inference.export.tensorflow_files import run_saved_model
from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.scoring import scored_examples
from mrc_base.files import read_json
from tests.end_to_end.inference.export.exports import export, network_of, random_batch

LABELS = ["market", "parks", "roads", "water"]


def run_mrc(*words, expect=0):
    assert main([str(word) for word in words]) == expect


@pytest.fixture(scope="module")
def run(shared_run):
    return shared_run("classify_run", "--task", "classify", "--seed", 1, "--threads", 1)


@pytest.fixture(scope="module")
def best(run):
    return run / "seed_1/best"


@pytest.fixture(scope="module")
def dev(run):
    return read_json(run / "settings.json")["dev_file"][0]


def test_the_sample_is_learnt_and_evaluate_agrees(run, best, dev, capsys):
    [result] = read_json(run / "results.json")["seeds"]
    assert result["accuracy"] >= 95
    assert list(read_json(best / "config.json")["id2label"].values()) == LABELS
    predictions = run / "seed_1/predictions.json"
    run_mrc("evaluate", "--task", "classify", "--dev_file", dev, "--predictions", predictions)
    scores = json.loads(capsys.readouterr().out)
    task = load_task("classify")
    tally = task.tally(*scored_examples(task, [dev], predictions, Settings()))
    for name in ("accuracy", "f1", "mcc"):
        assert scores[name] == result[name] == tally.rates(tally.by_example().sum(axis=0))[name]


def test_a_saved_model_gives_logits(best, tmp_path):
    batch = random_batch(9, 4)
    logits = run_saved_model(export(best, "saved_model", tmp_path / "export"), [batch])[0]["logits"]
    assert logits.shape == (2, 4)
    np.testing.assert_allclose(logits, network_of(best)(batch)["logits"], atol=1e-5)
