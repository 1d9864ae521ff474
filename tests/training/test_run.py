"""What a run leaves behind, and the settings that shape it."""

import gc
import json
import os
import shutil
import statistics

import numpy as np
import pytest

from mrc.commands import main
from tests import cli
from tests.toy import (
    assert_same_bits,
    best_weights,
    losses,
    metrics,
    results,
    run_here,
    value_of,
    without,
)


def test_the_run_folder(toy_run):
    names = {path.relative_to(toy_run).as_posix() for path in toy_run.rglob("[!.]*")}
    in_best = ["config.json", "vocab.txt", "tokenizer_config.json", "model.safetensors"]
    in_seed = ["metrics.jsonl", "predictions.json", "nbest.json", *(f"best/{n}" for n in in_best)]
    assert names >= {"settings.json", "log.txt", "results.json", "report.json", "report.html"}
    assert names >= {f"seed_1/{name}" for name in in_seed}
    assert "seed_1/checkpoints" not in names
    settings = json.loads((toy_run / "settings.json").read_bytes())
    assert (settings["format"], settings["lr"], settings["do_lower_case"]) == (1, 1e-3, True)
    assert "step 30/30" in (toy_run / "log.txt").read_text("utf-8")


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


def test_the_rate_climbs_then_falls(toy_run):
    rates = [record["lr"] for record in metrics(toy_run) if "lr" in record]
    np.testing.assert_allclose(rates, np.interp(range(30), [0, 3, 30], [0, 1e-3, 0]), rtol=1e-5)


@pytest.mark.drill
def test_a_seed_does_not_depend_on_those_before_it(toy, toy_run, tmp_path):
    cli.run(*toy, "--seed", 5, 1, "--output_dir", tmp_path)
    assert_same_bits(tmp_path, toy_run)
    summary = results(tmp_path)
    scores = [seed["f1"] for seed in summary["seeds"]]
    assert summary["mean"]["f1"] == pytest.approx(statistics.mean(scores))
    assert summary["std"]["f1"] == pytest.approx(statistics.stdev(scores))


@pytest.mark.drill
def test_memory_does_not_grow_from_seed_to_seed(toy, tmp_path):
    import psutil
    import tensorflow.compat.v1 as tf

    config = json.loads(value_of(toy, "--bert_config_file").read_text())
    large = {**config, "vocab_size": 200_000, "num_hidden_layers": 1}  # 200 MB with its slots
    (tmp_path / "config.json").write_text(json.dumps(large))
    flags = ["--bert_config_file", tmp_path / "config.json", "--max_steps", 1]
    megabytes, graphs = [], []
    for seed in range(4):
        assert main(map(str, [*toy, *flags, "--seed", seed, "--output_dir", tmp_path / "run"])) == 0
        megabytes.append(psutil.Process().memory_info().rss / 2**20)
        gc.collect()
        graphs.append(sum(type(thing) is tf.Graph for thing in gc.get_objects()))
    assert megabytes[3] - megabytes[1] < 100, megabytes
    assert graphs[3] == graphs[1]


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_sixteen_bits_follow_float32(toy, toy_run, tmp_path, capsys, precision):
    flags = ["--precision", precision, "--loss_scale", 2**24, "--output_dir", tmp_path]
    said = run_here(capsys, *toy, *flags)
    assert ("overflowed" in said.err) == (precision == "float16")
    assert losses(tmp_path) != losses(toy_run)
    np.testing.assert_allclose(losses(tmp_path), losses(toy_run), atol=0.05)
    assert np.mean(losses(tmp_path)[-5:]) < np.mean(losses(tmp_path)[:5]) - 1
    assert {value.dtype.name for value in best_weights(tmp_path).values()} == {"float32"}


@pytest.mark.main_stack
def test_the_graph_for_bfloat16_hardware_follows_float32(
    toy, toy_run, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("models.precision._is_native", lambda name: True)  # slow here, but it runs
    run_here(capsys, *toy, "--precision", "auto", "--output_dir", tmp_path)
    assert json.loads((tmp_path / "settings.json").read_bytes())["precision"] == "bfloat16"
    np.testing.assert_allclose(losses(tmp_path), losses(toy_run), atol=0.1)


@pytest.mark.main_stack
def test_the_batch_ramps_up_and_patience_stops_early(toy, tmp_path, capsys):
    flags = ["--n_batch_start", 4, "--n_batch_ramp", 0.04, "--max_steps", 100, "--lr", 0]
    said = run_here(capsys, *toy, *flags, "--patience", 2, "--output_dir", tmp_path)
    assert [record["epoch"] for record in metrics(tmp_path)[:5]] == [0.04, 0.1, 0.18, 0.28, 0.4]
    assert "no gain in 2 evaluations" in said.err
    assert sum("f1" in record for record in metrics(tmp_path)) == 3


@pytest.mark.main_stack
def test_without_a_dev_file_the_last_step_is_best(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = ["--setting_file", "setting.txt", "--log_file", "old.log", "--train_dir", "features.json"]
    said = run_here(capsys, *without(toy, "--dev_file"), "--max-steps", 2, *old)
    (run,) = tmp_path.glob("runs/drcd/*")
    assert results(run)["seeds"][0]["step"] == 2 and best_weights(run)
    assert "features are cached by content" in said.err
    assert {"setting.txt", "old.log"} <= set(os.listdir(run))


@pytest.mark.main_stack
@pytest.mark.lengthy
def test_xla_trains_as_the_plain_graph_does(toy, tmp_path):
    """Batches of 12 and 5 windows, so that the repeats which fill the latter must not count."""
    flags = [*toy, "--dropout", 0, "--max_steps", 4, "--micro_batch", 12, "--num_layers", 1]
    flags += ["--max_train_examples", 17]
    cli.run(*flags, "--output_dir", tmp_path / "plain")
    dumping = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={tmp_path / 'compiled'}"}
    cli.run(*flags, "--xla", "--output_dir", tmp_path / "xla", env=dumping)
    assert os.listdir(tmp_path / "compiled")
    np.testing.assert_allclose(losses(tmp_path / "xla"), losses(tmp_path / "plain"), atol=1e-4)
