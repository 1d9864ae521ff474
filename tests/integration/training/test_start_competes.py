"""A trained reader goes on with poor labels, and dev has only questions with an answer."""

import json
import signal

import pytest

from mrc.experiments.seed_table import closing_table
from mrc.runs.stored_run import read_run
from mrc.training.step import Stepper
from mrc_base.errors import Interrupted
from mrc_base.files import read_json, write_json
from tests import cli
from tests.toy import assert_same_bits, best_weights, metrics, results, run_here, value_of, without
from tests.unit.experiments.runs import words_of


@pytest.fixture(scope="module")
def flags(sample_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("poor")
    run = read_run(sample_run)
    questions = [x for x in run.task.read(run.files("dev"), run.as_settings()) if x.answers]

    def write(name, kept, answer):
        rows = [
            {"id": x.id, "question": x.text, "context": x.context, "answers": [{"text": answer(x)}]}
            for x in kept
        ]
        write_json(folder / name, rows)
        return folder / name

    return [
        *("--task", "squad2", "--model", sample_run / "seed_123/best", "--negatives", 0.5),
        *("--train_file", write("train.json", questions[:32], lambda x: x.context.split()[0])),
        *("--dev_file", write("dev.json", questions[-40:], lambda x: x.answers[0].text)),
        *("--seed", 1, "--lr", 0.02, "--bias_correction", "--n_batch", 8, "--max_steps", 8),
        *("--threads", 1, "--precision", "float32"),
    ]


@pytest.fixture(scope="module")
def spoilt(flags, tmp_path_factory):
    run = tmp_path_factory.mktemp("spoilt")
    cli.run(*flags, "--test_file", value_of(flags, "--dev_file"), "--output_dir", run)
    return run


def stop_at(step, words, capsys, monkeypatch):
    def stopping(stepper, progress, advance=Stepper.advance):
        if progress.step == step:
            raise Interrupted(signal.SIGTERM)
        return advance(stepper, progress)

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "advance", stopping)
        run_here(capsys, *words, expect=128 + signal.SIGTERM)


def test_the_start_is_kept_shown_and_tested(spoilt, flags, sample_run, capsys):
    (result,) = results(spoilt)["seeds"]
    first, *later = [line["f1"] for line in metrics(spoilt) if "f1" in line]
    assert first == result["f1"] == result["start"]["f1"] > 80 and max(later) < first - 10
    assert (result["step"], result["steps_trained"], result["total"]) == (0, 8, 40)
    assert result["test"]["f1"] == result["f1_at_saved"] and "negatives_declined" in result["start"]
    kept, started = best_weights(spoilt), best_weights(sample_run, 123)
    assert all((kept[name] == started[name]).all() for name in started)
    saved = read_json(spoilt / "seed_1/best/mrc_settings.json")
    assert saved.items() >= result["tuned"].items()

    files = ["--dev_file", value_of(flags, "--dev_file")]
    files += ["--predictions", spoilt / "seed_1/predictions.json"]
    assert json.loads(run_here(capsys, "evaluate", "--task", "squad2", *files).out)["f1"] == first
    page = words_of((spoilt / "report.html").read_text(encoding="utf-8"))
    for words in (page, " ".join(closing_table(spoilt).split())):
        assert f"start 0 {result['em']:.2f} {first:.2f}" in words
        assert f"baseline 0.00 {result['baseline']['f1']:.2f}" in words
        assert "so its best model is that one" in words and "95% interval" in words
        assert "The baseline is the whole passage" in words and "untrained" not in words


def test_stops_just_after_step_0_and_later_change_nothing(
    spoilt, flags, tmp_path, capsys, monkeypatch
):
    words = [*flags, "--output_dir", tmp_path]
    stop_at(0, words, capsys, monkeypatch)
    assert (tmp_path / "seed_1/best").is_dir() and read_run(tmp_path).best_so_far()["step"] == 0
    stop_at(7, words, capsys, monkeypatch)
    assert "Resuming seed 1 at step 3" in run_here(capsys, *words, "--resume_step", 3).err
    assert_same_bits(tmp_path, spoilt)
    for name in ("predictions.json", "nbest.json"):
        assert len({(run / "seed_1" / name).read_bytes() for run in (tmp_path, spoilt)}) == 1
    assert results(tmp_path)["seeds"][0]["start"] == results(spoilt)["seeds"][0]["start"]


def test_a_run_that_an_earlier_release_began_ends_by_its_rules(
    flags, tmp_path, capsys, monkeypatch
):
    words = [*flags, "--output_dir", tmp_path]
    stop_at(2, [*words, "--defaults", 2], capsys, monkeypatch)
    said = run_here(capsys, *words)
    (result,) = results(tmp_path)["seeds"]
    assert result["step"] > 0 and "f1_at_saved" not in result
    assert "F1 (tuned)" in said.out and "Keep that model" in said.out


def test_folds_keep_their_last_step_and_are_measured_against_the_start(flags, tmp_path, capsys):
    own = ["--train_file", value_of(flags, "--dev_file"), "--folds", 2, "--lr", 1]
    said = run_here(capsys, *without(flags, "--dev_file"), *own, "--output_dir", tmp_path / "folds")
    (result,) = results(tmp_path / "folds")["seeds"]
    assert [fold["step"] for fold in result["folds"]] == [8, 8]
    assert (result["start"]["total"], result["total"]) == (40, 40) and "f1_at_saved" in result
    assert result["start"]["f1"] > 80 > 30 > result["f1"]
    assert said.err.count("does not beat the model that it started from") == 1
    assert "Keep that model" in said.out


def test_a_reader_that_gains_yes_and_no_still_competes(flags, tmp_path, capsys):
    run_here(capsys, *flags, "--yes_no", "--max_steps", 1, "--output_dir", tmp_path)
    assert results(tmp_path)["seeds"][0]["start"]["f1"] > 50


def test_random_weights_are_no_start_and_are_called_untrained(toy, tmp_path, capsys):
    said = run_here(capsys, *toy, "--max_steps", 1, "--lr", 0, "--output_dir", tmp_path)
    (result,) = results(tmp_path)["seeds"]
    assert result["step"] == 1 and "start" not in result
    assert "seed 1 is untrained" in said.out and "warning: seed 1 is untrained" in said.err


def test_two_ranks_keep_the_start_too(spoilt, flags, tmp_path):
    cli.run(*flags, "--patience", 1, "--output_dir", tmp_path, ranks=2)
    ours, theirs = (results(run)["seeds"][0] for run in (tmp_path, spoilt))
    assert (ours["step"], ours["steps_trained"]) == (0, 3)
    assert (ours["f1"], ours["baseline"]) == (theirs["f1"], theirs["baseline"])
