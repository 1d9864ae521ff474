"""examples/custom_task, installed as any package is, does all that a built-in task does."""

import json
import random
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from mrc.tasks.sample_model import write_small_model
from tests import cli, ranks
from tests.toy import assert_same_bits, assert_same_losses, metrics, results, saved_steps

EXAMPLE = cli.ROOT / "examples" / "custom_task"
WORDS = ["harbour", "river", "bridge", "tower", "market", "forest"]


def pairs(seed, count):
    """The score is how many of the second sentence's five words are "same"."""
    draw = random.Random(seed)
    for number in range(count):
        score = draw.randint(0, 5)
        second = draw.sample(["same"] * score + ["other"] * (5 - score), 5)
        first = draw.choices(WORDS, k=draw.randint(3, 9))
        yield f"p{number}", " ".join(first), " ".join(second), score


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """run_mrc.py, in the folder that the package is installed into, and so on its path."""
    folder = tmp_path_factory.mktemp("similarity")
    source = shutil.copytree(EXAMPLE, folder / "source")  # since a build leaves files in it
    install = ("install", "--no-index", "--no-deps", "--no-build-isolation", "--target")
    subprocess.run([sys.executable, "-m", "pip", *install, folder / "site", source], check=True)
    return shutil.copy(cli.ROOT / "run_mrc.py", folder / "site")


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    write_small_model(folder, [*WORDS, "same other"])
    for seed, (name, count) in enumerate([("train.tsv", 240), ("dev.tsv", 60)]):
        rows = [("id", "sentence1", "sentence2", "score"), *pairs(seed, count)]
        (folder / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return [
        *("--task", "similarity", "--callbacks", "smoothed_loss"),
        *("--train_file", folder / "train.tsv", "--dev_file", folder / "dev.tsv"),
        *("--bert_config_file", folder / "config.json", "--vocab_file", folder / "vocab.txt"),
        *("--seed", 1, "--lr", 2e-3, "--n_batch", 12, "--micro_batch", 4, "--max_steps", 60),
        *("--precision", "float32", "--log_interval", 1, "--eval_epochs", 1, "--threads", 1),
    ]


@pytest.fixture(scope="module")
def run(script, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_ranks")
    ranks.run([*flags, "--output_dir", folder], 2, script=script)
    return folder


@pytest.fixture
def run_mrc(script):
    return partial(cli.run, script=script)


def predictions(folder):
    return json.loads((folder / "predictions.json").read_bytes())


def test_the_example_is_small():
    files = [*EXAMPLE.glob("*.toml"), *EXAMPLE.glob("mrc_similarity/*.py")]
    assert 0 < sum(len(path.read_text().splitlines()) for path in files) <= 150


def test_it_learns_on_two_ranks_and_its_callback_logs(run):
    given = list(predictions(run / "seed_1").values())
    pearson = 100 * np.corrcoef([pair[3] for pair in pairs(1, 60)], given)[0, 1]
    assert results(run)["mean"]["pearson"] == pytest.approx(pearson) and pearson > 80
    losses = [each["loss"] for each in metrics(run) if "loss" in each]
    smoothed = {x["step"]: x["smoothed_loss"] for x in metrics(run) if "smoothed_loss" in x}
    assert list(smoothed) == [20, 40, 60] and smoothed[60] == pytest.approx(np.mean(losses[-5:]))
    assert "PEARSON" in (run / "report.html").read_text("utf-8")


def test_a_killed_run_ends_with_the_same_bits(script, flags, run, tmp_path):
    flags = [*flags, "--save_steps", 7, "--output_dir", tmp_path]
    with ranks.started(flags, 2, script=script) as job:
        assert job.wait_until(lambda: max(saved_steps(tmp_path), default=0) > 20), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1" in ranks.run(flags, 2, script=script)
    assert_same_bits(tmp_path, run)


def test_one_rank_matches_two_and_compare_shows_both(run_mrc, flags, run, tmp_path):
    run_mrc(*flags, "--output_dir", tmp_path)
    assert_same_losses(tmp_path, run)
    table = run_mrc("compare", run, tmp_path).stdout
    assert "SPEARMAN" in table and f"{results(run)['mean']['spearman']:.2f}" in table


def test_it_predicts_as_in_training_also_from_an_export(run_mrc, flags, run, tmp_path):
    pytest.importorskip("tf2onnx")
    dev, best = flags[flags.index("--dev_file") + 1], run / "seed_1" / "best"
    run_mrc("export", "--model", best, "--format", "onnx", "--output_dir", tmp_path / "onnx")
    models = ("--model", best, tmp_path / "onnx")
    said = run_mrc("predict", *models, "--input", dev, "--output_dir", tmp_path / "out").stderr
    assert predictions(tmp_path / "out") == pytest.approx(predictions(run / "seed_1"), abs=1e-4)
    assert f"PEARSON {results(run)['mean']['pearson']:.2f}" in said


def test_the_other_subcommands_take_it_or_say_why_not(run_mrc, flags, run, tmp_path):
    data = flags[:2] + flags[4:12]
    assert "label: " in run_mrc("inspect", *data).stdout
    given = ("--predictions", run / "seed_1" / "predictions.json")
    scores = json.loads(run_mrc("evaluate", *data[:2], *data[4:6], *given).stdout)
    assert scores == pytest.approx(results(run)["mean"])
    said = run_mrc("predict", "--model", run, "--text", "a", "b", expect=2).stderr
    assert "--input" in said
    (tmp_path / "bad.csv").write_text("sentence1,sentence2,score\na,b,1\nc,d,high\n")
    said = run_mrc(*flags, "--train_file", tmp_path / "bad.csv", expect=2, cwd=tmp_path).stderr
    assert "bad.csv" in said and "3" in said and "'high'" in said
