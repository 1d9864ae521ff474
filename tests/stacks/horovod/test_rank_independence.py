"""The same result on any number of workers, with real Horovod processes and dropout on."""

import numpy as np

from tests import cli
from tests.toy import (
    assert_same_losses,
    metrics,
    results,
)


def test_two_ranks_under_horovodrun_match_one(toy, toy_run, tmp_path):
    done = cli.run(*toy, "--output_dir", tmp_path, ranks=2)  # test_loopback has a real launch
    assert_same_losses(tmp_path, toy_run)
    assert results(tmp_path)["mean"] == results(toy_run)["mean"]
    assert "mean" in done.stdout
    assert "[1]<std" not in done.stdout + done.stderr

    epochs = [record["epoch"] for record in metrics(tmp_path) if "loss" in record]
    assert sorted(set(np.diff(epochs).round(2))) == [0.04, 0.12]  # there were short batches
