"""--task pretrain through every verb."""

import numpy as np
import pytest

from mrc.inference.export.tensorflow_files import run_saved_model
from mrc_base.files import read_json
from tests.end_to_end.inference.export.exports import export, network_of, random_batch
from tests.toy import metrics, results


@pytest.fixture(scope="module")
def run(shared_run):
    return shared_run("pretrain_run", "--task", "pretrain", "--threads", 1)


@pytest.fixture(scope="module")
def best(run):
    return run / "seed_123/best"


def test_the_sample_learns_both_tasks_with_one_seed(run):
    (seed,) = results(run)["seeds"]
    assert seed["mlm_accuracy"] > 70 and seed["masked_loss"] < 0.7 and seed["nsp_accuracy"] > 65
    assert {"mlm_accuracy", "masked_loss", "nsp_accuracy"} < metrics(run, 123)[-1].keys()
    assert "Most often confused" in (run / "report.html").read_text("utf-8")


def test_a_saved_model_gives_the_same_logits(best, tmp_path):
    batch = {**random_batch(9, 5), "masked_lm_positions": np.array([[1, 8, 4], [2, 0, 0]])}
    logits = run_saved_model(export(best, "saved_model", tmp_path / "saved"), [batch])[0]["logits"]
    assert logits.shape == (2, 3, read_json(best / "config.json")["vocab_size"])
    np.testing.assert_allclose(logits, network_of(best)(batch)["logits"], atol=1e-4)
