"""What a run leaves behind, and the settings that shape it."""

import gc
import json
import os
import statistics

import numpy as np
import pytest

from mrc.commands import main
from tests import cli
from tests.toy import (
    assert_same_bits,
    losses,
    results,
    value_of,
)


def test_a_seed_does_not_depend_on_those_before_it(toy, toy_run, tmp_path):
    cli.run(*toy, "--seed", 5, 1, "--output_dir", tmp_path)
    assert_same_bits(tmp_path, toy_run)
    summary = results(tmp_path)
    scores = [seed["f1"] for seed in summary["seeds"]]
    assert summary["mean"]["f1"] == pytest.approx(statistics.mean(scores))
    assert summary["std"]["f1"] == pytest.approx(statistics.stdev(scores))


def test_memory_does_not_grow_from_seed_to_seed(toy, tmp_path):
    import psutil
    import tensorflow.compat.v1 as tf

    config = json.loads(value_of(toy, "--bert_config_file").read_text())
    large = {**config, "vocab_size": 200_000, "num_hidden_layers": 1}  # 200 MB with its slots
    (tmp_path / "config.json").write_text(json.dumps(large))
    flags = ["--bert_config_file", tmp_path / "config.json", "--max_steps", 1]
    megabytes, graphs = [], []
    for seed in range(4):
        assert main(map(str, [*toy, *flags, "--seed", seed, "--output_dir", tmp_path / "run"])) == 0
        megabytes.append(psutil.Process().memory_info().rss / 2**20)
        gc.collect()
        graphs.append(sum(type(thing) is tf.Graph for thing in gc.get_objects()))
    assert megabytes[3] - megabytes[1] < 100, megabytes
    assert graphs[3] == graphs[1]


def test_xla_trains_as_the_plain_graph_does(toy, tmp_path):
    """Batches of 12 and 5 windows, so that the repeats which fill the latter must not count."""
    flags = [*toy, "--dropout", 0, "--max_steps", 4, "--micro_batch", 12, "--num_layers", 1]
    flags += ["--max_train_examples", 17]
    cli.run(*flags, "--output_dir", tmp_path / "plain")
    dumping = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={tmp_path / 'compiled'}"}
    cli.run(*flags, "--xla", "--output_dir", tmp_path / "xla", env=dumping)
    assert os.listdir(tmp_path / "compiled")
    np.testing.assert_allclose(losses(tmp_path / "xla"), losses(tmp_path / "plain"), atol=1e-4)
