"""Stopping, going on, and what a run folder accepts."""

import signal

from tests import ranks
from tests.toy import (
    assert_same_bits,
)


def test_ctrl_c_then_the_same_command_gives_the_same_bits(toy, toy_run, tmp_path):
    flags = [*toy, "--output_dir", tmp_path]
    with ranks.started(flags) as job:
        assert job.wait_until(lambda: "step 3/30" in job.said()), job.said()
        job.signal(signal.SIGINT)
        assert "Stopped by SIGINT" in job.finish(128 + signal.SIGINT)
    assert "Resuming seed 1" in ranks.run(flags)
    assert_same_bits(tmp_path, toy_run)
