"""Runs that take dev from their training data."""

import json
import os
import shutil
import signal

import pytest

from mrc.experiments.sweep.folder import TrialFolder
from mrc.runs.stored_run import read_run
from mrc.training.step import Stepper
from mrc_base.own_files import RECORD
from tests.toy import results, run_here, value_of, without


def read(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def flags(toy):
    short = ["--max_steps", 8, "--eval_epochs", 0.5, "--log_interval", 3, "--negatives", 0.3]
    return [*without(toy, "--dev_file"), *short, "--folds", 2]


@pytest.fixture(scope="module")
def folded(shared_run, flags):
    return shared_run("folded_run", *flags)


def test_every_example_is_answered_once_by_a_model_that_never_saw_its_passage(
    folded, flags, capsys
):
    file, seed = value_of(flags, "--train_file"), folded / "seed_1"
    run = read_run(folded)
    passages = {each.id: each.context for each in run.task.read([file], run.as_settings())}
    first, second = (read(seed / f"fold_{fold}" / "null_odds.json") for fold in (1, 2))
    assert sorted([*first, *second]) == sorted(passages) == sorted(read(seed / "predictions.json"))
    assert not {passages[key] for key in first} & {passages[key] for key in second}
    assert read(seed / "null_odds.json") == pytest.approx({**first, **second}, abs=1e-4)
    assert read(seed / "label_probabilities.json").keys() == passages.keys()

    said = run_here(
        capsys, "evaluate", "--dev_file", file, "--predictions", seed / "predictions.json"
    )
    assert json.loads(said.out)["f1"] == pytest.approx(results(folded)["mean"]["f1"])
    assert {"report.html", "mistakes.html", "doubtful_labels.csv"} <= set(os.listdir(folded))


def test_a_list_that_was_worked_through_outlives_the_next_command(folded, flags, tmp_path, capsys):
    run = shutil.copytree(folded, tmp_path / "run")
    words, listed = [*flags, "--output_dir", run], run / "doubtful_labels.csv"
    written = listed.read_bytes()
    listed.write_text("checked")
    for more in ([], ["--overwrite"]):
        assert "labels.csv, which has changed" in run_here(capsys, *words, *more, expect=2).err
    (run / RECORD).unlink()  # as an earlier release left it
    assert "labels.csv, which run-mrc has no record" in run_here(capsys, *words).err
    assert listed.read_text() == "checked"
    listed.write_bytes(written)
    assert "Labels to check" in run_here(capsys, *words).out


def test_a_fold_is_kept_at_its_last_step_which_is_always_logged(folded):
    run = read_run(folded)
    assert [(each["fold"], each["step"]) for each in run.finished[1]["folds"]] == [(1, 8), (2, 8)]
    for lines in run.fold_records[1].values():
        assert [line["step"] for line in lines if "loss" in line] == [3, 6, 8]
        assert len([line for line in lines if "f1" in line]) > 1


def test_a_run_that_is_stopped_in_its_second_fold_resumes_to_the_same_bits(
    folded, flags, tmp_path, capsys, monkeypatch
):
    advance, steps = Stepper.advance, []

    def counted(self, progress):
        steps.append(progress.step)
        if len(steps) == 8 + 5:
            os.kill(os.getpid(), signal.SIGTERM)
        return advance(self, progress)

    monkeypatch.setattr(Stepper, "advance", counted)
    run_here(capsys, *flags, "--output_dir", tmp_path, expect=143)
    said = run_here(capsys, *flags, "--folds", 3, "--output_dir", tmp_path, expect=2)
    assert "folds: was 2, now 3" in said.err
    said = run_here(capsys, *flags, "--save_best", "false", "--output_dir", tmp_path)
    assert "Resuming seed 1 fold 2 at step 4" in said.err and len(steps) == 17
    for name in ("nbest.json", "null_odds.json", "fold_2/metrics.jsonl"):
        assert len({(run / "seed_1" / name).read_bytes() for run in (tmp_path, folded)}) == 1
    assert not list(tmp_path.glob("*/*/best")) + list(tmp_path.glob("*/*/checkpoints"))


def test_a_sweep_hears_of_each_fold_and_ends_on_the_out_of_fold_score(folded, tmp_path):
    shutil.copytree(folded, tmp_path / "trial_0")
    trial, result = TrialFolder(tmp_path, 0), results(folded)["seeds"][0]
    heard = [(each["step"], each["f1"]) for each in trial.evaluations(["f1"], 2)]
    assert heard == [(8, result["folds"][0]["f1"]), (16, result["f1"])]
    assert trial.steps() == trial.planned_steps() == 16
    trial.seed(1).erase()
    assert not trial.seeds()


@pytest.mark.parametrize(
    "more, words",
    [
        (["--dev_file", "x"], "leave out --dev_file"),
        (["--test_file", "x"], "no single model to test"),
        (["--patience", 2], "scored at its last step"),
        (["--max_dev_examples", 2], "scores every example"),
    ],
)
def test_what_folds_cannot_honour_is_refused(flags, capsys, more, words):
    assert words in run_here(capsys, *flags, *more, expect=2).err


def test_a_run_with_folds_is_not_one_model(folded, tmp_path, capsys):
    words = ["export", "--model", folded, "--format", "saved_model", "--output_dir", tmp_path]
    assert "has a model for each fold" in run_here(capsys, *words, expect=2).err


def test_a_share_is_the_same_for_every_seed_and_a_test_limit_may_change(toy, tmp_path, capsys):
    flags = [*without(toy, "--dev_file"), "--dev_share", 0.2, "--max_steps", 1, "--seed", 1, 2]
    flags += ["--test_file", value_of(toy, "--train_file"), "--keep_overlap"]
    flags += ["--output_dir", tmp_path]
    run_here(capsys, *flags, "--max_test_examples", 10)
    one, two = (read(tmp_path / f"seed_{seed}" / "predictions.json") for seed in (1, 2))
    report = read(tmp_path / "report.json")
    assert one.keys() == two.keys() and report["train"]["windows"] == 100 - len(one) == 80
    assert len(read(tmp_path / "seed_1" / "test_predictions.json")) == 10

    run_here(capsys, *flags, "--max_test_examples", 30, "--seed", 1)
    assert len(read(tmp_path / "seed_2" / "test_predictions.json")) == 30
    leaks = [each for each in read_run(tmp_path).warnings if "also in training" in each]
    assert len(leaks) == len(set(leaks)) == 2  # one from each command
