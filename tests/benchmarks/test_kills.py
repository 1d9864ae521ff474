"""Fifty kills at random moments, on one rank and on three."""

import pytest

from tests.integration.training.test_kills import assert_survives


@pytest.mark.parametrize(
    ("kills", "size", "with_dev"), [(22, 1, True), (22, 1, False), (6, 3, False)]
)
def test_killed_runs_end_with_the_same_bits(toy, tmp_path, kills, size, with_dev):
    assert_survives(toy, tmp_path, kills, size, with_dev)
