"""--task choice through every subcommand."""

import json
import os
import re
import shlex

import numpy as np
import pytest
from huggingface_hub import ModelCard

from mrc.inference.export.tensorflow_files import run_saved_model
from mrc_base.files import read_json
from preprocess.windows.dump_reader import Dump
from tests import cli
from tests.end_to_end.inference.export.exports import export, network_of, random_batch
from tests.end_to_end.serving.servers import serving
from tests.toy import metrics, results, run_here
from tests.unit.preprocess.samples import lines

ASKED = {
    "question": "What was for sale?",
    "context": "Mary sold hard goat cheese in Ashford on Monday.",
    "options": ["ripe red plums", "hard goat cheese", "fresh river trout"],
}
FLAGS = ["--question", ASKED["question"], "--options", *ASKED["options"]]
SHORT = ["--task", "choice", "--seed", 1, "--threads", 1, "--max_train_examples", 12]


@pytest.fixture(scope="module")
def run(shared_run):
    return shared_run("choice_run", "--task", "choice", "--seed", 123, "--threads", 1)


@pytest.fixture(scope="module")
def best(run):
    return run / "seed_123/best"


@pytest.fixture(scope="module")
def dev(run):
    return read_json(run / "settings.json")["dev_file"][0]


def printed(capsys, model, *more):
    return json.loads(run_here(capsys, "predict", "--model", model, *FLAGS, *more).out)


def test_the_sample_is_learnt_and_predict_and_evaluate_agree(run, dev, tmp_path, capsys):
    [result] = results(run)["seeds"]
    assert result["accuracy"] >= 95
    run_here(capsys, "predict", "--model", run, "--input", dev, "--output_dir", tmp_path)
    predictions = tmp_path / "predictions.json"
    assert read_json(predictions) == read_json(run / "seed_123/predictions.json")
    flags = ["--task", "choice", "--dev_file", dev, "--predictions", predictions]
    assert json.loads(run_here(capsys, "evaluate", *flags).out)["accuracy"] == result["accuracy"]


def test_the_report_and_compare(run, tmp_path, capsys):
    run_here(capsys, *SHORT, "--max_steps", 0, "--output_dir", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "By number of options" in page and "What was for sale?" in page
    table = run_here(capsys, "compare", tmp_path, run).out
    assert all(f"{results(each)['mean']['accuracy']:.1f}" in table for each in (tmp_path, run))


def test_the_card_is_true_and_its_command_runs(run, best, capsys):
    card = ModelCard.load(best / "README.md")
    assert card.data.pipeline_tag == "multiple-choice"
    assert card.data.eval_results[0].metric_value == results(run)["mean"]["accuracy"]
    command = re.search("run-mrc (predict .*)", card.text)[1]
    run_here(capsys, *shlex.split(command.replace("MODEL", str(best))))


def test_exports_give_the_same_answers_and_serve_gives_predicts(best, tmp_path, capsys):
    batch = random_batch(9, 4)
    [saved] = run_saved_model(export(best, "saved_model", tmp_path / "saved"), [batch])
    np.testing.assert_allclose(saved["logits"], network_of(best)(batch)["logits"], atol=1e-4)
    onnx = export(best, "onnx", tmp_path / "onnx")
    capsys.readouterr()
    reply = printed(capsys, best, "--context", ASKED["context"])
    assert (reply["text"], reply["index"]) == ("hard goat cheese", 1)
    expected = [
        {
            "option": x["text"],
            "index": x["index"],
            "score": pytest.approx(x["probability"], abs=1e-4),
        }
        for x in reply["nbest"]
    ]
    with serving("--model", onnx) as server:
        assert server.post(ASKED) == (200, expected)
        assert server.post(ASKED, top_k=1) == (200, expected[:1])
        _, many = server.post({"question": "What?", "options": list(map(str, range(30)))})
        assert sorted(x["index"] for x in many) == list(range(30))
        assert sum(x["score"] for x in many) == pytest.approx(1, abs=1e-4)
        for options in (["one"], ["one", " "], list(map(str, range(101)))):
            assert server.post({**ASKED, "options": options})[0] == 400
        assert server.post({**ASKED, "context": "Mary sold " * 30_000})[0] == 413
        assert 'data-contract="multiple-choice"' in server.send("GET", "/")[1]


@pytest.mark.parametrize("kind", ["npy", "jsonl", "tfrecord"])
def test_inspect_and_dumps(best, tmp_path, capsys, kind):
    (tmp_path / "data").write_text(lines({**ASKED, "id": "q", "answer": "B"}))
    flags = ["--task", "choice", "--model", best, "--train_file", tmp_path / "data"]
    shown = run_here(capsys, "inspect", *flags).out
    assert re.findall(r"option \d of 3; label: (\w+)", shown) == ["wrong", "right", "wrong"]
    run_here(capsys, "preprocess", *flags, "--dump_format", kind, "--output_dir", tmp_path / "out")
    dump = Dump(tmp_path / "out" / f"train.{kind}")
    fields = ("id", "question_index", "option_index", "label_ids")
    rows = [tuple(map(dump.record(n).get, fields)) for n in range(len(dump))]
    assert rows == [("q", 0, 0, 0), ("q", 0, 1, 1), ("q", 0, 2, 0)]


def test_folds_score_each_question_once(best, tmp_path, capsys):
    rows = ({**ASKED, "context": f"{ASKED['context']} {n}", "answer": "B"} for n in range(6))
    (tmp_path / "data").write_text(lines(*rows))
    flags = ["--model", best, "--train_file", tmp_path / "data", "--folds", 2, "--max_steps", 1]
    run_here(capsys, *SHORT, *flags, "--output_dir", tmp_path / "run")
    [result] = results(tmp_path / "run")["seeds"]
    assert (result["total"], result["accuracy"]) == (6, 100)


def test_xla_has_the_same_loss_and_gradient(tmp_path, capsys):
    """Its micro-batches are filled up with copies of a window, which must not join a softmax."""
    flags = [*SHORT, "--n_batch", 6, "--micro_batch", 3, "--max_steps", 1, "--log_interval", 1]
    flags += ["--dropout", 0, "--max_dev_examples", 4, "--max_seq_length", 24, "--num_layers", 1]
    quickly = {**os.environ, "XLA_FLAGS": "--xla_backend_optimization_level=0"}
    cli.run(*flags, "--xla", "--output_dir", tmp_path / "xla", env=quickly)
    run_here(capsys, *flags, "--output_dir", tmp_path / "plain")
    for name in ("loss", "grad_norm"):
        compiled, plain = (metrics(tmp_path / each)[0][name] for each in ("xla", "plain"))
        assert compiled == pytest.approx(plain, rel=1e-4)
