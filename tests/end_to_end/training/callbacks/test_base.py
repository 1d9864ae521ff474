"""A user's callback, registered by name and run in this process."""

import subprocess
import sys

import pytest

import mrc
from mrc.registry import CALLBACKS
from tests.toy import metrics, results, run_here


@pytest.fixture
def train(toy, capsys, monkeypatch):
    def train(callback, folder, *more, flags=toy, expect=0):
        monkeypatch.setattr(CALLBACKS, "registered", {})
        mrc.register("mine", callback)
        short = ["--max_steps", 4, "--eval_epochs", 0.2, "--callbacks", "mine"]  # every 2 steps
        return run_here(capsys, *flags, *short, *more, "--output_dir", folder, expect=expect)

    return train


def test_it_reads_the_state_logs_a_figure_and_stops_training(train, tmp_path):
    seen = []

    class Stopping(mrc.Callback):
        def on_step_end(self, state):
            state.log(seen_loss=state.loss)
            state.stop()

        def on_train_end(self, state):
            seen.append((state.step, state.folder, state.is_chief, state.scores["f1"]))

    train(Stopping, tmp_path)
    loss, figure, scores = metrics(tmp_path)
    assert figure == {"step": 1, "seen_loss": loss["loss"], "epoch": 0.12}
    assert seen == [(1, tmp_path / "seed_1", True, scores["f1"])]
    assert results(tmp_path)["mean"]["f1"] == scores["f1"]


def test_a_callback_can_be_defined_without_tensorflow():
    script = "import sys; from mrc import Callback; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "tensorflow" not in loaded
