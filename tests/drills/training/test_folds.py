"""Runs that take dev from their training data."""

import pytest

from tests import cli
from tests.end_to_end.training import test_folds as in_end_to_end
from tests.end_to_end.training.test_folds import read

flags = in_end_to_end.flags
folded = in_end_to_end.folded


def test_two_ranks_give_one_ranks_folds(folded, flags, tmp_path):
    cli.run(*flags, "--output_dir", tmp_path, ranks=2)
    ours, theirs = (read(run / "seed_1" / "null_odds.json") for run in (tmp_path, folded))
    assert ours == pytest.approx(theirs, abs=1e-3)
