"""train --config."""

import json

import pytest

from mrc.commands import Parser, train
from mrc.commands.flags import training_flags
from mrc.pretrained import default_model
from mrc.registry import TASKS
from mrc.resolve import given_by_user, with_defaults
from mrc.settings import Settings
from tests.toy import assert_same_bits, run_here


@pytest.fixture
def resolved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def resolve(stored, *flags):
        (tmp_path / "config.json").write_text(json.dumps(stored))
        parser = Parser("train", "")
        train.add_arguments(parser)
        arguments = parser.parse(["--config", "config.json", *map(str, flags)])
        given = given_by_user(arguments.task, training_flags(arguments), arguments.config)
        return with_defaults(*given)

    return resolve


def as_a_run_stores(settings, **changes):
    notes = {"format": 1, "ranks": 1, "versions": {}, "inputs": {}}
    return {**settings.as_json(), **notes, **changes}


def test_flags_win_over_the_file_and_the_file_over_the_defaults(resolved):
    stored = {"task": "SQuAD", "train_file": "a.json", "lr": "1e-4", "n-batch": 8, "seed": [1, 2]}
    settings = resolved(stored, "--lr", 3e-5)
    assert (settings.task, settings.max_seq_length) == ("squad", 384)
    assert (settings.lr, settings.n_batch, settings.seed) == (3e-5, 8, (1, 2))
    assert settings.train_file == ("a.json",)
    assert resolved(stored, "--task", "drcd").task == "drcd"


def test_a_flag_wins_over_the_files_other_way_to_say_it(resolved):
    stored = {"train_file": "a", "vocab_file": "v", "max_steps": 9, "precision": "bfloat16"}
    settings = resolved(stored, "--task", "drcd", "--model", "m", "--train_epochs", 1, "--float16")
    assert (settings.model, settings.vocab_file) == ("m", None)
    assert (settings.max_steps, settings.precision) == (None, "float16")


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"n_bach": 4}, "no setting 'n_bach'. Did you mean n_batch?"),
        ({"learning_rate": 1}, "Did you mean lr?"),
        ({"dropot": None}, "Did you mean dropout?"),
        ({"lr": -1}, "lr: expected a number, 0 or more, not -1"),
        ({"lr": [1]}, "lr: expected a single value"),
        ({"n_batch": 2.5}, "n_batch: expected a whole number"),
        ({"n_batch": True}, "n_batch: expected a whole number"),
        ({"seed": [1, "x"]}, "seed: expected a whole number"),
        ({"strict": "maybe"}, "expected true, false"),
        ({"task": "mnli"}, "task: expected one of"),
        ({"format": 2}, "Upgrade run-mrc"),
        ([1], "expected a JSON object"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, capsys, stored, message):
    (tmp_path / "c.json").write_text(json.dumps(stored))
    said = run_here(capsys, "--config", tmp_path / "c.json", expect=2).err
    assert message in said and "c.json" in said and len(said.splitlines()) == 1


@pytest.mark.parametrize("task", list(TASKS.registered))
def test_every_setting_of_a_sample_run_comes_back(resolved, task):
    settings = with_defaults(task, {"dropout": 0.2})
    assert settings.sample and resolved(as_a_run_stores(settings)) == settings


def test_a_sample_is_written_again_if_it_is_gone_and_left_for_real_data(resolved):
    settings = with_defaults("squad", {})
    assert resolved(as_a_run_stores(settings, train_file=["gone.json"])) == settings
    real = resolved(as_a_run_stores(settings), "--train_file", "real.json")
    assert not (real.sample or real.dev_file or real.vocab_file)
    assert (real.model, real.lr) == (default_model("english"), settings.lr)


def test_a_runs_settings_cannot_write_over_that_run(resolved):
    run = Settings(train_file=("a",), checkpoint_dir="old", overwrite=True, resume_step=3)
    settings = resolved(as_a_run_stores(run))
    assert (settings.checkpoint_dir, settings.overwrite, settings.resume_step) == (
        None,
        False,
        None,
    )
    own = {"task": "drcd", "train_file": "a", "checkpoint_dir": "mine"}
    assert resolved(own).checkpoint_dir == "mine"


def test_a_runs_settings_repeat_it_bit_for_bit(toy_run, tmp_path, capsys):
    run_here(capsys, "--config", toy_run / "settings.json", "--output_dir", tmp_path)
    assert_same_bits(tmp_path, toy_run)
