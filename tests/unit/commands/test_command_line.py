"""Flags, mistakes, and the verbs that need no TensorFlow."""

import json
import os

import pytest

from mrc.commands import SUBCOMMANDS
from tests import cli
from tests.toy import run_here, value_of


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "Did you mean train?"),
        ("--learning_speed 1", "unknown argument --learning_speed"),
        ("--n_bach 4", "Did you mean --n_batch?"),
        ("--task mnli", "expected one of drcd"),
        ("--lr nan", "expected a number"),
        ("--n-batch 0", "a whole number above 0"),
        ("--seed 1,1", "twice"),
        ("--strict maybe", "expected true, false, 1 or 0"),
        ("--float16 --precision float32", "disagree"),
        ("--reduce_in_float16", "--precision float16"),
        ("--model a --vocab_file b", "either --model"),
        ("--n_batch_start 64", "above --n_batch 32"),
        ("evaluate --predictions p.json --data_dir nowhere", "give --dev_file"),
    ],
)
def test_a_mistake_gets_a_short_message(capsys, words, message):
    said = run_here(capsys, *words.split(), expect=2)
    assert message in said.err and len(said.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vocab_size", 7], "--vocab_size is 7, but"),
        (["--max_seq_length", 600], "600 and the model has only 512"),
        (["--num_layers", 3], "--num_layers is 3"),
        (["--train_file", "absent.json"], "absent.json"),
    ],
)
def test_what_cannot_be_right_stops_before_training(toy, tmp_path, capsys, flags, message):
    assert message in run_here(capsys, *toy, *flags, "--output_dir", tmp_path, expect=2).err
    assert not os.listdir(tmp_path)


def imported_by(*arguments):
    done = cli.run(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_lists_the_verbs_and_loads_nothing_heavy():
    shown, modules = imported_by("--help")
    assert all(f"\n  {verb} " in shown for verb in SUBCOMMANDS)
    assert "argparse" in modules and not modules & {"tensorflow", "numpy", "nltk"}


def test_preprocess_and_evaluate_never_load_tensorflow(toy, tmp_path):
    dev = ["--dev_file", value_of(toy, "--dev_file")]
    vocabulary = ["--vocab_file", value_of(toy, "--vocab_file")]
    _, modules = imported_by("preprocess", *dev, *vocabulary, "--output_dir", tmp_path)
    assert "tensorflow" not in modules
    assert json.loads((tmp_path / "report.json").read_bytes())["dev"]["questions"] == 20

    (tmp_path / "none.json").write_text("{}")
    shown, modules = imported_by("evaluate", *dev, "--predictions", tmp_path / "none.json")
    assert "tensorflow" not in modules
    assert json.loads(shown)["unanswered"] == 20


def test_the_wrong_languages_scorer_is_refused(toy, tmp_path, capsys):
    (tmp_path / "none.json").write_text("{}")
    files = ["--dev_file", value_of(toy, "--dev_file"), "--predictions", tmp_path / "none.json"]
    assert "--scorer cmrc" in run_here(capsys, "evaluate", "--task", "squad", *files, expect=2).err


def test_strict_turns_a_repair_into_an_error(toy, tmp_path, capsys):
    row = {
        "id": "q",
        "context": "東安鎮",
        "question": "何",
        "answers": [{"text": "安", "answer_start": 0}],
    }
    (tmp_path / "train.json").write_text(json.dumps([row]))
    flags = [
        "preprocess",
        "--train_file",
        tmp_path / "train.json",
        "--output_dir",
        tmp_path / "out",
    ]
    flags += ["--vocab_file", value_of(toy, "--vocab_file"), "--max_seq_length", 32]
    assert "1 labels repaired" in run_here(capsys, *flags).err
    assert "(id q)" in run_here(capsys, *flags, "--strict", expect=2).err
