"""The files that docs/contributing.md lists are those that really lead to the work."""

import traceback
from itertools import dropwhile
from pathlib import Path

import pytest
import tensorflow.compat.v1 as tf

from tests.cli import ROOT
from tests.toy import run_here, value_of
from tests.unit.test_architecture import files_to_read


@pytest.fixture
def stacks(monkeypatch):
    """Our files on the stack at each `Session.run` that is fed a batch."""
    seen, run = [], tf.Session.run

    def recording(session, fetches, feed_dict=None, *more, **options):
        if any("input_ids" in getattr(key, "name", "") for key in feed_dict or ()):
            paths = (Path(frame.filename) for frame in traceback.extract_stack())
            ours = (path.relative_to(ROOT) for path in paths if ROOT / "mrc" in path.parents)
            seen.append(list(dict.fromkeys(map(str, ours))))
        return run(session, fetches, feed_dict, *more, **options)

    monkeypatch.setattr(tf.Session, "run", recording)
    return seen


def assert_documented(stack, heading):
    listed = files_to_read(heading)
    from_the_command = list(dropwhile(lambda name: name != listed[0], stack))
    assert len(from_the_command) > 2
    assert from_the_command == [name for name in listed if name in from_the_command]


def test_the_way_to_an_update(stacks, toy, tmp_path, capsys):
    run_here(capsys, *toy, "--max_steps", 1, "--n_batch", 4, "--output_dir", tmp_path)
    assert_documented(stacks[0], "A training run")


def test_the_way_to_a_prediction(stacks, toy, toy_run, tmp_path, capsys):
    files = ("--input", value_of(toy, "--dev_file"), "--output_dir", tmp_path)
    run_here(capsys, "predict", "--model", toy_run, *files, "--threads", 1)
    assert_documented(stacks[0], "A prediction")
