"""What a run leaves behind, and the settings that shape it."""

import json
import os
import shutil

import numpy as np

from tests.toy import (
    best_weights,
    losses,
    metrics,
    results,
    run_here,
    value_of,
    without,
)


def test_scores_come_from_the_step_with_the_highest_sum(toy, toy_run, capsys):
    evaluations = [record for record in metrics(toy_run) if "f1" in record]
    assert [record["step"] for record in evaluations] == [9, 18, 27, 30]
    best = max(evaluations, key=lambda record: record["em"] + record["f1"])
    (seed,) = results(toy_run)["seeds"]
    assert [seed[key] for key in ("step", "em", "f1")] == [
        best[key] for key in ("step", "em", "f1")
    ]
    assert seed["max_f1"] == max(record["f1"] for record in evaluations)

    files = [
        "--dev_file",
        value_of(toy, "--dev_file"),
        "--predictions",
        toy_run / "seed_1/predictions.json",
    ]
    assert json.loads(run_here(capsys, "evaluate", *files).out)["f1"] == seed["f1"]


def test_a_file_of_empty_answers_is_unlabelled(toy, toy_run, tmp_path, capsys):
    run, hidden = shutil.copytree(toy_run, tmp_path / "run"), tmp_path / "hidden.json"
    hidden.write_text(json.dumps({"id": "a", "context": "東安", "question": "何？", "answers": []}))
    said = run_here(capsys, *toy, "--test_file", hidden, "--output_dir", run)
    assert "test" not in results(run) and "EM 0.00" not in said.err
    assert list(json.loads((run / "seed_1" / "test_predictions.json").read_bytes())) == ["a"]
    said = run_here(capsys, *toy, "--dev_file", hidden, "--output_dir", tmp_path / "new", expect=2)
    assert "no question has an answer" in said.err


def test_the_graph_for_bfloat16_hardware_follows_float32(
    toy, toy_run, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("models.precision._cpu_has_bfloat16", lambda: True)  # slow, but it runs
    monkeypatch.setattr("models.precision.MIN_HIDDEN_SIZE_FOR_CPU_BFLOAT16", 0)
    run_here(capsys, *toy, "--precision", "auto", "--output_dir", tmp_path)
    assert json.loads((tmp_path / "settings.json").read_bytes())["precision"] == "bfloat16"
    np.testing.assert_allclose(losses(tmp_path), losses(toy_run), atol=0.1)


def test_the_batch_ramps_up_and_patience_stops_early(toy, tmp_path, capsys):
    flags = ["--n_batch_start", 4, "--n_batch_ramp", 0.04, "--max_steps", 100, "--lr", 0]
    said = run_here(capsys, *toy, *flags, "--patience", 2, "--output_dir", tmp_path)
    assert [record["epoch"] for record in metrics(tmp_path)[:5]] == [0.04, 0.1, 0.18, 0.28, 0.4]
    assert "no gain in 2 evaluations" in said.err
    assert sum("f1" in record for record in metrics(tmp_path)) == 3


def test_without_a_dev_file_the_last_step_is_best(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = ["--setting_file", "setting.txt", "--log_file", "old.log", "--train_dir", "features.json"]
    said = run_here(capsys, *without(toy, "--dev_file"), "--max-steps", 2, *old)
    (run,) = tmp_path.glob("runs/drcd/*")
    assert results(run)["seeds"][0]["step"] == 2 and best_weights(run)
    assert "features are cached by content" in said.err
    assert {"setting.txt", "old.log"} <= set(os.listdir(run))
