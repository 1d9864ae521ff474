"""--task ner through every verb."""

import json

import pytest

from mrc.commands import main
from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.scoring import scored_examples
from mrc_base.log import log
from tests.toy import best_weights, metrics, results, run_here

NER = load_task("ner")


def load(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ner")
    NER.write_sample(folder)
    config = {**load(folder / "config.json"), "num_hidden_layers": 1}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def flags_for(sample, data, suffix):
    return [
        *("--task", "ner", "--train_file", data / f"train.{suffix}"),
        *("--dev_file", data / f"dev.{suffix}", "--vocab_file", sample / "vocab.txt"),
        *("--max_seq_length", 16, "--doc_stride", 7, "--max_dev_examples", 50),
    ]


def training_flags(sample):
    return [
        *("--bert_config_file", sample / "config.json", "--precision", "float32", "--seed", 1),
        *("--eval_epochs", 0),
        *("--lr", 5e-3, "--bias_correction", "--micro_batch", 32, "--dropout", 0, "--threads", 1),
    ]


@pytest.fixture(scope="module")
def run(sample):
    """A CRF, on sentences that take several windows."""
    flags = [*flags_for(sample, sample, "conll"), *training_flags(sample), "--crf"]
    flags += [
        "--max_steps",
        80,
        "--test_file",
        sample / "dev.conll",
        "--output_dir",
        sample / "run",
    ]
    before = log.handlers[:], log.propagate
    assert main(list(map(str, flags))) == 0
    log.handlers, log.propagate = before
    return sample / "run"


def predict(capsys, folder, models, data):
    run_here(capsys, "predict", "--model", *models, "--input", data, "--output_dir", folder)
    return load(folder / "predictions.json")


def test_a_crf_learns_and_every_verb_agrees_on_its_score(run, sample, tmp_path, capsys):
    scores, dev = results(run), sample / "dev.conll"
    assert scores["metric"] == "f1" and scores["best"]["f1"] > 60
    assert {"precision", "recall"} <= metrics(run)[-1].keys()
    assert best_weights(run)["crf.transitions"].shape == (8, 8)
    report = load(run / "report.json")["dev"]
    assert report["windows"] > report["sentences"] == 50

    found = predict(capsys, tmp_path, [run / "seed_1" / "best"], dev)
    assert found == load(run / "seed_1" / "test_predictions.json")
    flags = ["--task", "ner", "--dev_file", dev, "--predictions", tmp_path / "predictions.json"]
    scored = json.loads(run_here(capsys, "evaluate", *flags).out)
    assert scored["f1"] == scores["test"]["mean"]["f1"]
    assert (scored["total"], list(scored["by_type"])) == (200, ["LOC", "ORG", "PER"])

    tally = NER.tally(*scored_examples(NER, [dev], run / "seed_1" / "predictions.json", Settings()))
    assert len(tally.amounts) == 50
    assert tally.rates(tally.by_example().sum(axis=0))["f1"] == scores["best"]["f1"]
