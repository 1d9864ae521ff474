"""--teacher, --unlabelled_file, --layers and --max_ans_length auto, in whole runs."""

import signal

import pytest

from tests import ranks
from tests.toy import (
    assert_same_bits,
    assert_same_losses,
    run_here,
    saved_steps,
    value_of,
)


@pytest.fixture(scope="module")
def taught(toy, toy_run):
    """Other windows than the teacher's, and unlabelled questions."""
    return [
        *(*toy, "--teacher", toy_run, "--unlabelled_file", value_of(toy, "--dev_file")),
        *("--max_seq_length", 40, "--window_overlap", 8, "--negative_windows", 1),
    ]


def test_a_taught_run_resumes_exactly_and_two_ranks_match_one(taught, tmp_path, capsys):
    run_here(capsys, *taught, "--output_dir", tmp_path / "whole")
    flags = [*taught, "--save_steps", 2, "--output_dir", tmp_path / "killed"]
    with ranks.started(flags) as job:
        assert job.wait_until(lambda: len(saved_steps(tmp_path / "killed")) == 3), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1" in run_here(capsys, *flags).err
    assert_same_bits(tmp_path / "killed", tmp_path / "whole")
    ranks.run([*taught, "--cache_dir", tmp_path / "cache", "--output_dir", tmp_path / "two"], 2)
    assert_same_losses(tmp_path / "two", tmp_path / "whole")
