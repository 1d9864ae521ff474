"""The comparison that the other tests here rest on lets rounding and new keys by, and no more."""

import pytest

from tests.integration.releases.likeness import assert_keeps, assert_keeps_files

OLD = {"seeds": [{"step": 8, "loss": 2.5, "answer": "Ada"}]}


def test_rounding_and_new_keys_pass():
    assert_keeps({"seeds": [{"step": 8, "loss": 2.50001, "answer": "Ada", "new": 1}]}, OLD)


@pytest.mark.parametrize(
    ("seeds", "said"),
    [
        ([{"step": 8, "loss": 2.501, "answer": "Ada"}], "/seeds/0/loss: was 2.5"),
        ([{"step": 8, "loss": float("nan"), "answer": "Ada"}], "loss: was 2.5"),
        ([{"step": 9, "loss": 2.5, "answer": "Ada"}], "step: was 8"),
        ([{"step": 8, "loss": 2.5, "answer": "ada"}], "answer: was 'Ada'"),
        ([{"step": 8, "loss": 2.5}], "answer is gone"),
        ([], "had 1 items"),
    ],
)
def test_any_other_change_fails_and_is_named(seeds, said):
    with pytest.raises(AssertionError, match=said):
        assert_keeps({"seeds": seeds}, OLD)


def test_no_files_are_no_proof(tmp_path):
    with pytest.raises(AssertionError, match="wrote no"):
        assert_keeps_files(tmp_path, tmp_path, "*.json")
