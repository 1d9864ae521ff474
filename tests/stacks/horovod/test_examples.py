"""The classic script, unchanged and with float16 on."""

from tests.stacks.test_examples import assert_trains_and_scores


def test_it_does_so_on_two_ranks(toy, toy_run, tmp_path):
    assert_trains_and_scores(toy, toy_run, tmp_path, ranks=2)
