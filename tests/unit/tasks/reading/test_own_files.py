"""What the commands make of a user's own sheet."""

import json

import pytest

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import read_json
from tests.toy import run_here
from tests.unit.preprocess.samples import FAULTS

HALF, OWN = FAULTS / "half_labelled.csv", FAULTS / "own_column_names.csv"
COLUMNS = ["--text_columns", "review", "question", "--label_column", "human_answer"]


@pytest.fixture
def run(capsys, tmp_path):
    def run(command, file, *flags, expect=0):
        write_small_model(tmp_path, [file.read_text(encoding="utf-8")])
        files = ["--train_file", file, "--vocab_file", tmp_path / "vocab.txt"]
        cache = ["--cache_dir", tmp_path / "cache"]
        return run_here(capsys, command, "--task", "qa", *files, *cache, *flags, expect=expect)

    return run


@pytest.fixture
def evaluate(capsys, tmp_path):
    def evaluate(file, predictions, *flags):
        (tmp_path / "predictions.json").write_text(json.dumps(predictions))
        files = ["--dev_file", file, "--predictions", tmp_path / "predictions.json"]
        return json.loads(run_here(capsys, "evaluate", "--task", "qa", *files, *flags).out)

    return evaluate


def test_blank_answers_stop_qa_until_the_flag_says_what_they_mean(run):
    said = run("inspect", HALF, expect=2).err
    assert "half_labelled.csv, line 4" in said
    assert "--unanswerable true" in said and "--unanswerable false" in said


@pytest.mark.parametrize(("flag", "windows", "scored"), [("true", 4, 4), ("false", 2, 2)])
def test_the_flag_decides_what_is_trained_on_and_scored(
    run, evaluate, tmp_path, flag, windows, scored
):
    said = run("preprocess", HALF, "--unanswerable", flag, "--output_dir", tmp_path / "out").err
    report = read_json(tmp_path / "out/report.json")["train"]
    assert (report["windows"], report["dropped"]) == (windows, 4 - windows)
    assert report["ceiling"]["em"] == 100
    assert "questions with a blank answer" in said and ": 2 (" in said
    assert evaluate(HALF, {}, "--unanswerable", flag)["total"] == scored


def test_declining_is_right_for_quacs_marker(evaluate):
    scores = evaluate(FAULTS / "cannotanswer.json", read_json(FAULTS / "cannotanswer_pred.json"))
    assert (scores["em"], scores["f1"], scores["no_answer_total"]) == (100, 100, 1)


def test_typed_punctuation_is_counted_as_repaired(run, tmp_path):
    run("preprocess", FAULTS / "typed_punctuation.csv", "--output_dir", tmp_path / "out")
    report = read_json(tmp_path / "out/report.json")["train"]
    assert (report["repaired"], report["dropped"], report["ceiling"]["em"]) == (3, 0, 100)


def test_the_column_flags_reach_the_commands(run, evaluate):
    assert "'smoky and strong'" in run("inspect", OWN, *COLUMNS).out
    assert evaluate(OWN, {}, *COLUMNS)["total"] == 1


def test_the_cache_tells_columns_apart(run, tmp_path):
    file = tmp_path / "sheet.csv"
    file.write_text("context,question,first,second\nred or blue,Which?,red,blue\n")
    for column, label in [("first", "red"), ("second", "blue")]:
        [line] = [
            line
            for line in run("inspect", file, "--label_column", column).out.splitlines()
            if "label: positions" in line
        ]
        assert line.endswith(repr(label))


def test_the_sample_is_utf_8_whatever_the_flag(capsys, tmp_path):
    flags = ["--task", "drcd", "--encoding", "big5", "--output_dir", tmp_path]
    run_here(capsys, "preprocess", *flags)
    assert read_json(tmp_path / "report.json")["dev"]["unknown_token_share"] == 0
