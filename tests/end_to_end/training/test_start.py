"""Training on from a model that we trained."""

import json
import shutil

import pytest

from mrc.pretrained import warn_of_changed_settings
from mrc.resolve import given_by_user, with_defaults
from mrc.runs.folders import resolve_model_name
from mrc.runs.stored_run import read_run
from mrc_base.log import held_warnings
from mrc_base.model_files import find_model
from tests.toy import best_weights, metrics, results, run_here


@pytest.fixture
def dev_file(sample_run):
    return read_run(sample_run).settings["dev_file"][0]


@pytest.fixture
def model(sample_run, tmp_path):
    """With settings that are not its task's."""
    folder = shutil.copytree(sample_run / "seed_123" / "best", tmp_path / "model")
    saved = json.loads((folder / "mrc_settings.json").read_bytes())
    saved.update(max_seq_length=200, doc_stride=50, precision="float16")
    (folder / "mrc_settings.json").write_text(json.dumps(saved))
    return str(folder)


def test_a_run_stands_for_its_best_seed(sample_run, tmp_path):
    run = shutil.copytree(sample_run, tmp_path / "run")
    for seed in (123, 456):
        (run / "results.json").write_text(json.dumps({**results(run), "best": {"seed": seed}}))
        assert resolve_model_name(str(run)) == str(run / f"seed_{seed}" / "best")
    assert resolve_model_name(str(run / "seed_123")) == str(run / "seed_123" / "best")


def test_with_no_task_the_models_settings_lie_under_the_flags(model):
    settings = with_defaults(*given_by_user(None, {"model": model, "window_overlap": 9}))
    assert (settings.task, settings.max_seq_length, settings.precision) == ("squad2", 200, "auto")
    assert (settings.window_overlap, settings.doc_stride) == (9, 128)
    with held_warnings() as said:
        warn_of_changed_settings(
            find_model(model), with_defaults(*given_by_user(None, {"model": model}))
        )
    assert not said


def test_the_first_release_took_no_task_from_a_model(model):
    given = {"model": model, "defaults": 1}
    assert given_by_user(None, given) == ("drcd", given)
    assert given_by_user(None, {**given, "defaults": 2})[0] == "squad2"


def test_with_a_task_the_differences_are_listed(model):
    settings = with_defaults(*given_by_user("squad", {"model": model}))
    with held_warnings() as said:
        warn_of_changed_settings(find_model(model), settings)
    assert said[0].split(": ")[1].split("; ") == [
        '--task was "squad2" and is now "squad"',
        "--max_seq_length was 200 and is now 384",
        "--doc_stride was 50 and is now 128",
        "--unanswerable was true and is now false",
    ]


def test_a_trained_model_is_scored_first_and_kept_if_training_spoils_it(
    sample_run, dev_file, tmp_path, capsys
):
    flags = ["--model", sample_run, "--seed", 1, "--threads", 1, "--precision", "float32"]
    run_here(capsys, *flags, "--max_steps", 0, "--test_file", dev_file, "--output_dir", tmp_path)
    (scored,), best = results(tmp_path)["seeds"], read_run(sample_run).best_so_far()
    f1 = best["f1"]
    assert scored["test"]["f1"] == pytest.approx(best["f1_at_saved"])
    assert scored["tuned"] == best["tuned"] and "start" not in scored

    flags += ["--train_file", dev_file, "--dev_file", dev_file, "--keep_overlap"]
    flags += ["--lr", 1, "--max_steps", 50, "--n_batch", 4, "--ema", 0.5]
    run = tmp_path / "spoilt"
    run_here(capsys, *flags, "--patience", 1, "--eval_epochs", 0.05, "--output_dir", run)
    result, lines = results(run)["seeds"][0], metrics(run)
    assert (lines[0]["step"], lines[0]["f1"], result["start"]["f1"]) == pytest.approx((0, f1, f1))
    assert 0 == result["step"] < result["steps_trained"] < 30
    assert result["max_f1"] == result["f1"] == result["start"]["f1"]
    assert len([line for line in lines if "f1" in line]) == 2  # patience counts from the start
    kept, started = best_weights(run), best_weights(sample_run, best["seed"])
    assert all((kept[name] == started[name]).all() for name in started)
    assert lines[-1]["step"] == result["steps_trained"] and "loss" in lines[-1]
    warnings = "\n".join(read_run(run).warnings)
    assert "seed 1 does not beat the model that it started from" in warnings
    assert "also in training, which makes the score too high: 250" in warnings


def test_labels_must_come_from_the_model_or_from_training_data(sample_run, tmp_path, capsys):
    (tmp_path / "dev.csv").write_text("text,label\na,x\nb,y\n")
    flags = ["--model", sample_run, "--task", "classify", "--dev_file", tmp_path / "dev.csv"]
    said = run_here(capsys, *flags, "--max_steps", 0, expect=2)
    assert "has no labels for --task classify" in said.err
