"""Exact resume and rank independence hold for every head, on its task's sample."""

import signal

import pytest

from mrc.commands import main
from tests import ranks
from tests.toy import assert_same_bits, assert_same_losses, saved_steps


@pytest.fixture(
    scope="module",
    params=[
        "cjrc --negatives 0.5 --max_seq_length 32 --window_overlap 4 --negative_windows 1",
        "choice --max_seq_length 24 --dropout 0.1",  # its passages are read in parts
        "classify",
        "ner --optimizer momentum",
        "ner --crf",
        "pretrain --optimizer lamb",
        "spans --max_seq_length 24 --window_overlap 4 --negative_windows 1",
    ],
)
def undisturbed(request, tmp_path_factory):
    flags = [
        *("--task", *request.param.split(), "--seed", 1, "--precision", "float32", "--threads", 1),
        *("--max_train_examples", 50, "--max_dev_examples", 20, "--eval_epochs", 1),
        *("--n_batch", 12, "--micro_batch", 4, "--max_steps", 30, "--log_interval", 1),
    ]
    run = tmp_path_factory.mktemp("undisturbed")
    # Here, since the forks that must match it share a hash seed, and this process has another.
    assert main([str(word) for word in (*flags, "--output_dir", run)]) == 0
    return flags, run


def test_a_killed_run_ends_with_the_same_bits(undisturbed, tmp_path):
    flags = [*undisturbed[0], "--save_steps", 2, "--output_dir", tmp_path]
    with ranks.started(flags) as job:
        assert job.wait_until(lambda: len(saved_steps(tmp_path)) == 3), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1" in ranks.run(flags)
    assert_same_bits(tmp_path, undisturbed[1])


def test_two_ranks_match_one(undisturbed, tmp_path):
    ranks.run([*undisturbed[0], "--output_dir", tmp_path], 2)
    assert_same_losses(tmp_path, undisturbed[1])
