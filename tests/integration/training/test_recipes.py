"""A run with --layer_decay, --freeze_layers and --ema."""

import numpy as np

from tests import ranks
from tests.stacks.training.test_recipes import RECIPE
from tests.toy import (
    assert_same_losses,
    best_weights,
    run_here,
)


def test_two_ranks_match_one(toy, tmp_path, capsys):
    """In float32, since float16 would round the last bits of the ranks' sums into larger ones."""
    flags, one, two = [*toy, *RECIPE, "--precision", "float32"], tmp_path / "1", tmp_path / "2"
    run_here(capsys, *flags, "--output_dir", one)
    ranks.run([*flags, "--output_dir", two], 2)
    assert_same_losses(two, one)
    kernel = "bert.encoder.layer.1.output.dense.weight"
    np.testing.assert_allclose(best_weights(two)[kernel], best_weights(one)[kernel], atol=1e-5)
