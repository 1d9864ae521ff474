"""`mrc.train`, as a script or a notebook calls it."""

import io
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr

import pytest
import tensorflow as tf

import mrc
from mrc.commands import flags, parser_for
from mrc.training.interrupts import STOPPING
from tests.toy import assert_same_bits, results, saved_steps


@pytest.fixture
def settings(toy, tmp_path):
    given = flags.given_settings(parser_for("train").parse(list(map(str, toy))))
    return {**given, "task": "drcd", "output_dir": tmp_path / "run", "model": None}


def state_of_the_caller():
    loggers = map(logging.getLogger, ["", "mrc", "tensorflow"])
    return (
        tf.executing_eagerly(),
        [(each.level, each.propagate, each.handlers[:]) for each in loggers],
        [signal.getsignal(number) for number in STOPPING],
        dict(os.environ),
    )


class StoppingAtStep3(io.StringIO):
    def write(self, text):
        if "step 3/" in text:
            raise KeyboardInterrupt
        return super().write(text)


def test_it_stops_resumes_and_gives_the_command_lines_bits(settings, toy_run, capsys):
    before, folder = state_of_the_caller(), settings["output_dir"]
    with pytest.raises(KeyboardInterrupt), redirect_stderr(StoppingAtStep3()):
        mrc.train(**settings)
    assert saved_steps(folder) and not (folder / "results.json").exists()

    with ThreadPoolExecutor() as another_thread:
        run = another_thread.submit(mrc.train, **settings).result()
    assert state_of_the_caller() == before
    assert "Resuming seed 1" in capsys.readouterr().err
    assert run == mrc.TrainingResult(results(folder), folder / "seed_1" / "best", folder)
    assert_same_bits(folder, toy_run)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"epochs": 3}, "Did you mean --train_epochs"),
        ({"lr": "fast"}, "expected a number"),
        ({"train_file": [{"question": "Who?"}, 3]}, r"train_file, \[1\]: must be a dict"),
        ({"lr": {"peak": 1}}, "lr: expected a number.* not a dict"),
        ({"loss": len}, "mrc.register"),
        ({"train_file": ["a", "--overwrite"]}, "would be taken for a flag"),
        ({"dry_run": True}, "no results"),
        ({"use_tpu": True, "push_to_hub": True}, "(?s)CPUs and GPUs.*nothing is uploaded"),
    ],
)
def test_bad_input_raises_a_user_error(settings, mistake, message):
    with pytest.raises(mrc.UserError, match=message):
        mrc.train(**{**settings, **mistake})
    assert not settings["output_dir"].exists()
