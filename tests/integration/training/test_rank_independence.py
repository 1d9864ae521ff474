"""The same result on any number of workers, with real Horovod processes and dropout on."""

import signal

import pytest

from tests import ranks
from tests.toy import (
    assert_same_bits,
    assert_same_losses,
    losses,
    run_here,
    saved_steps,
)

WITHOUT_ALL_REDUCE = """
import sys
from mrc.commands import main
from optimizations import gradients

reduce = gradients.sum_over_ranks
# The loss is still summed, so only the weights can give the fault away.
gradients.sum_over_ranks = lambda tensors, *rest, **named: (
    reduce(tensors, *rest, **named) if len(tensors) == 1 else list(tensors)
)
sys.exit(main())
"""


def test_three_ranks_match_one_and_repeat_their_bits_after_another_seed(toy, toy_run, tmp_path):
    ranks.run([*toy, "--output_dir", tmp_path / "alone"], 3)
    assert_same_losses(tmp_path / "alone", toy_run)
    ranks.run([*toy, "--seed", 7, 1, "--output_dir", tmp_path / "second"], 3)
    assert_same_bits(tmp_path / "second", tmp_path / "alone")
    assert losses(tmp_path / "second", 7) != losses(tmp_path / "second", 1)


def test_four_ranks_match_one_though_one_is_idle(toy, toy_run, tmp_path):
    said = ranks.run([*toy, "--output_dir", tmp_path], 4)
    assert "1 of 4 ranks will be idle" in said
    assert_same_losses(tmp_path, toy_run)


def test_begun_on_four_ranks_and_resumed_on_two(toy, toy_run, tmp_path):
    flags = [*toy, "--output_dir", tmp_path]
    with ranks.started(flags, 4) as job:
        assert job.wait_until(lambda: saved_steps(tmp_path)), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1" in ranks.run(flags, 2)
    assert_same_losses(tmp_path, toy_run)

    again = ranks.run(flags, 2)  # every rank exits with 0
    assert "finished already" in again and "mean" in again


def test_the_comparison_fails_without_the_all_reduce(toy, toy_run, tmp_path):
    script = tmp_path / "broken.py"
    script.write_text(WITHOUT_ALL_REDUCE)
    ranks.run([*toy, "--output_dir", tmp_path / "run"], 2, script=script)
    assert losses(tmp_path / "run")[0] == pytest.approx(losses(toy_run)[0], abs=1e-4)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_same_losses(tmp_path / "run", toy_run)


def test_without_dropout_micro_batches_change_nothing(toy, toy_run, tmp_path, capsys):
    for size in (1, 12):
        flags = ["--dropout", 0, "--micro_batch", size, "--output_dir", tmp_path / str(size)]
        run_here(capsys, *toy, *flags)
    assert_same_losses(tmp_path / "1", tmp_path / "12")
    assert abs(losses(tmp_path / "1")[0] - losses(toy_run)[0]) > 1e-3  # so the others drop out
