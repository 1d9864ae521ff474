"""A user's callback: stopped and resumed, on several ranks, and in `mrc.train`'s process."""

import json
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import mrc
from models.families import FAMILIES
from mrc.commands import flags, parser_for
from mrc.registry import CALLBACKS, TASKS
from tests import ranks
from tests.end_to_end.training.callbacks import test_base as quick
from tests.toy import assert_same_bits, metrics, results, without

train = quick.train

STOPS_ON_ONE_RANK = """
import sys
import mrc
from mrc.commands import main

class Stopping(mrc.Callback):
    def on_step_end(self, state):
        if state.is_chief:
            state.log(on_chief=1)
        elif state.step == 2:
            state.stop()

mrc.register("stopping", Stopping)
sys.exit(main())
"""
USERS_MODULE = """
import mrc
from models.families import FAMILIES
from mrc.tasks.reading.task import ReadingTask

class Counting(mrc.Callback):
    def on_step_end(self, state):
        state.log(counted=state.step)

class OwnReading(ReadingTask):
    pass

FAMILY = FAMILIES["bert"]._replace(classes={"own-bert": "OwnBert"})
"""


def test_it_sees_each_event_and_its_figures_resume_exactly(train, tmp_path):
    events, signal_at = [], None

    class Logging(mrc.Callback):
        def on_train_begin(self, state):
            events.append(("begin", state.step, state.folder.name, state.is_chief))
            state.log(rate=state.settings.lr)

        def on_step_end(self, state):
            events.append(("step", state.step, round(state.epoch, 2)))
            state.log(doubled=np.float32(2) * state.loss)
            if state.step == signal_at:  # it takes effect in this step's evaluation
                os.kill(os.getpid(), signal.SIGTERM)

        def on_evaluate(self, state, scores):
            assert state.scores == {"em": scores["em"], "f1": scores["f1"]}
            events.append(("evaluate", state.step))
            state.log(gap=scores["f1"] - scores["em"])

        def on_log(self, state, record):
            state.log(lines=len(state.history))

        def on_train_end(self, state):
            events.append(("end", state.step))
            state.log(last_f1=state.scores["f1"])

        def on_failure(self, state, error):
            events.append(("failure", state.step))

    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    train(Logging, whole)
    assert events == [
        *(("begin", 0, "seed_1", True), ("step", 1, 0.12), ("step", 2, 0.24), ("evaluate", 2)),
        *(("step", 3, 0.36), ("step", 4, 0.48), ("evaluate", 4), ("end", 4)),
    ]
    lines = metrics(whole)
    doubled = [2 * line["loss"] for line in lines if "loss" in line]
    assert [line["doubled"] for line in lines if "doubled" in line] == pytest.approx(doubled)
    assert [line["step"] for line in lines if "lines" in line] == [0, 1, 2, 3, 4]

    events.clear()
    signal_at = 2
    train(Logging, resumed, expect=143)
    train(Logging, resumed)
    assert events[3:6] == [("failure", 2), ("begin", 2, "seed_1", True), ("evaluate", 2)]
    assert_same_bits(resumed, whole)


def test_a_stop_evaluates_its_step_and_survives_a_signal(train, tmp_path):
    signals = [signal.SIGTERM]

    class Stopping(mrc.Callback):
        def on_step_end(self, state):
            if state.step == 1:
                state.stop()
                if signals:
                    os.kill(os.getpid(), signals.pop())

    train(Stopping, tmp_path, expect=143)
    train(Stopping, tmp_path)
    [result] = results(tmp_path)["seeds"]
    assert (result["step"], result["steps_trained"]) == (1, 1) and "f1" in result
    assert (tmp_path / "seed_1" / "best" / "model.safetensors").exists()


def test_each_fold_gets_a_new_one_and_keeps_the_step_that_it_stops_at(train, toy, tmp_path):
    built = []

    class Stopping(mrc.Callback):
        def __init__(self):
            built.append(self)

        def on_evaluate(self, state, scores):
            state.stop()

    train(Stopping, tmp_path, "--folds", 2, flags=without(toy, "--dev_file"))
    assert len(built) == 2
    assert [each["step"] for each in results(tmp_path)["seeds"][0]["folds"]] == [1, 1]
    lines = (tmp_path / "seed_1" / "fold_1" / "metrics.jsonl").read_text().splitlines()
    assert sum("f1" in json.loads(line) for line in lines) == 1


def test_a_session_hook_can_stop_training(train, tmp_path):
    class Hooked(mrc.Callback):
        def hooks(self):
            return [tf.train.StopAtStepHook(last_step=3)]

    train(Hooked, tmp_path)
    assert results(tmp_path)["seeds"][0]["steps_trained"] == 3


def test_it_cannot_log_under_a_name_of_trainings_own(train, tmp_path):
    class Clashing(mrc.Callback):
        def on_train_begin(self, state):
            state.log(f1=100)

    assert "cannot log 'f1'" in train(Clashing, tmp_path, expect=2).err


def test_a_stop_on_one_rank_ends_all(toy, tmp_path):
    script, run = tmp_path / "stopping.py", tmp_path / "run"
    script.write_text(STOPS_ON_ONE_RANK)
    ranks.run([*toy, "--callbacks", "stopping", "--output_dir", run], ranks=2, script=script)
    assert results(run)["seeds"][0]["steps_trained"] == 2
    assert [line["step"] for line in metrics(run) if "on_chief" in line] == [1, 2]


@pytest.fixture
def settings(toy, tmp_path, monkeypatch):
    """Those of a short run, with a callback registered that cannot be pickled."""
    for registry in (TASKS, CALLBACKS, FAMILIES):
        monkeypatch.setattr(registry, "registered", dict(registry.registered))

    class Locked(mrc.Callback):
        lock = threading.Lock()

    mrc.register("locked", Locked)
    given = flags.given_settings(parser_for("train").parse(list(map(str, toy))))
    return {**given, "task": "drcd", "max_steps": 2, "output_dir": tmp_path / "run"}


def test_what_the_caller_registered_reaches_mrc_train(settings, tmp_path, monkeypatch):
    (tmp_path / "users_module.py").write_text(USERS_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    import users_module

    mrc.register("counting", users_module.Counting)
    mrc.register("own", TASKS["drcd"]._replace(task=users_module.OwnReading))
    mrc.register("own-bert", users_module.FAMILY)
    config = json.loads(Path(settings["bert_config_file"]).read_text())
    (tmp_path / "config.json").write_text(json.dumps({**config, "model_type": "own-bert"}))
    own = {"task": "own", "callbacks": ["counting"], "bert_config_file": tmp_path / "config.json"}

    run = mrc.train(**{**settings, **own})
    assert run.results["task"] == "own"
    assert [line["counted"] for line in metrics(run.folder) if "counted" in line] == [1, 2]
    assert json.loads((run.best_model / "config.json").read_text())["model_type"] == "own-bert"


def test_what_cannot_be_copied_is_refused_if_it_is_used(settings):
    with pytest.raises(mrc.UserError, match=r"'locked' is registered here.* top level of a module"):
        mrc.train(**settings, callbacks=["locked"])
    assert not settings["output_dir"].exists()
