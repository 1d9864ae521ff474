"""`predict` on a labelled file ranks its labels, for each family of tasks."""

import csv
import json
import re

import numpy as np
import pytest

from models.config import Head
from models.weights.folder import write_model_folder
from mrc.experiments.report import mistakes_files
from mrc.inference.shards import UNFINISHED
from mrc.runs.files import MISTAKES_FILES
from mrc_base.files import read_json
from mrc_base.own_files import RECORD
from tests.end_to_end.experiments.report.test_browser import MARKUP, texts
from tests.toy import run_here
from tests.unit.inference.word_spotter import CONFIG, write_spotter
from tests.unit.models import tiny_weights as tiny
from tokenizations.tokenizer import Tokenizer

QUESTIONS = [
    {"id": "right", "question": "who", "context": "it wrote", "answers": ["wrote"]},
    {"id": "near", "question": "=1+1", "context": "it wrote", "answers": ["it wrote"]},
    {"id": "bare", "question": "who", "context": "it wrote"},
    {"id": "wrong", "question": MARKUP, "context": "it wrote", "answers": ["it"]},
    {"id": "absent", "question": "谁", "context": "it wrote", "answers": ["who"]},
]


def predict(capsys, folder, rows, *models, expect=0):
    (folder / "in.json").write_text(json.dumps(rows))
    files = ["--input", folder / "in.json", "--output_dir", folder / "out"]
    return run_here(capsys, "predict", "--model", *models, *files, expect=expect)


def listed(folder):
    with (folder / "out/doubtful_labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    return write_spotter(tmp_path_factory.mktemp("spotter") / "model", task="squad")


def test_questions_are_ranked_on_the_list_and_the_page(spotter, tmp_path, capsys, tab):
    said = predict(capsys, tmp_path, QUESTIONS, spotter)
    assert said.out.split()[2:] == [str(tmp_path / "out" / name) for name in MISTAKES_FILES]
    rows = listed(tmp_path)
    assert list(rows) == ["absent", "wrong", "near", "right"]
    for entry in read_json(tmp_path / "out/nbest.json")["right"]:
        [row] = [row for row in rows.values() if row["label"] == entry["text"]]
        assert float(row["probability"]) == pytest.approx(entry["probability"], rel=1e-3)
    assert (rows["near"]["text"], rows["absent"]["text"]) == ("'=1+1", "谁")
    assert rows["near"]["predicted"] == "wrote" and rows["near"]["source"].endswith("[1]")

    tab.goto((tmp_path / "out/mistakes.html").as_uri())
    assert texts(tab, ".mistake code") == ["absent", "wrong", "near"]
    assert texts(tab, ".mistake h3")[1] == MARKUP and "label 1.8%" in texts(tab, ".facts")[2]


def test_the_files_resume_appear_together_and_leave_together(
    spotter, tmp_path, capsys, monkeypatch
):
    def stop(*_):
        raise KeyboardInterrupt

    predict(capsys, tmp_path, QUESTIONS, spotter)
    out = tmp_path / "out"
    whole = {path.name: path.read_bytes() for path in out.iterdir()}
    predict(capsys, tmp_path, QUESTIONS[2:3], spotter)
    unlabelled = {"predictions.json", "nbest.json", RECORD}
    assert {path.name for path in out.iterdir()} == unlabelled

    monkeypatch.setattr("mrc.inference.predict.EXAMPLES_IN_SHARD", 2)
    with monkeypatch.context() as patch:
        patch.setattr(mistakes_files, "page", stop)
        predict(capsys, tmp_path, QUESTIONS, spotter, expect=130)
    assert {path.name for path in out.iterdir()} == {*unlabelled, UNFINISHED}
    assert list(read_json(out / "predictions.json")) == ["bare"]
    assert "Resuming" in predict(capsys, tmp_path, QUESTIONS, spotter).err
    assert {path.name: path.read_bytes() for path in out.iterdir()} == whole


def test_a_list_that_was_worked_through_is_never_replaced_or_removed(spotter, tmp_path, capsys):
    predict(capsys, tmp_path, QUESTIONS, spotter)
    (tmp_path / "out/doubtful_labels.csv").write_text("id\nchecked\n")
    for rows in (QUESTIONS, QUESTIONS[2:3]):
        said = predict(capsys, tmp_path, rows, spotter, expect=2).err
        assert "doubtful_labels.csv, which has changed" in said and "Answering" not in said
    assert list(listed(tmp_path)) == ["checked"]


def test_a_large_inputs_page_has_the_least_likely(spotter, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(mistakes_files, "MOST_ON_PAGE", 2)
    predict(capsys, tmp_path, QUESTIONS, spotter)
    page = (tmp_path / "out/mistakes.html").read_text(encoding="utf-8")
    assert re.findall(r'"id":"(\w+)"', page) == ["wrong", "absent"]
    assert "only the 2 least likely" in page and len(listed(tmp_path)) == 4


def write_labeller(folder, architecture, shares):
    """Whatever it reads, it gives each label its share."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in tiny.shapes_of(CONFIG).items()}
    weights = {name: value for name, value in weights.items() if name not in tiny.HEAD}
    if architecture == "ForSequenceClassification":
        weights["bert/pooler/dense/kernel"] = np.zeros((8, 8), np.float32)
        weights["bert/pooler/dense/bias"] = np.zeros(8, np.float32)
    weights["output_weights"] = np.zeros((len(shares), 8), np.float32)
    weights["output_bias"] = np.log(list(shares.values()), dtype=np.float32)
    (folder.parent / "vocab.txt").write_text("\n".join(tiny.VOCABULARY))
    tokenizer = Tokenizer(folder.parent / "vocab.txt", True)
    write_model_folder(folder, CONFIG, weights, tokenizer, {}, Head(architecture, tuple(shares)))
    return folder


def test_a_class_gets_the_mean_of_the_models_probabilities(tmp_path, capsys):
    models = [
        write_labeller(tmp_path / name, "ForSequenceClassification", shares)
        for name, shares in [("one", {"a": 0.9, "b": 0.1}), ("two", {"b": 0.3, "a": 0.7})]
    ]
    predict(capsys, tmp_path, [{"text": "it", "label": x} for x in ("a", "b", "typo")], *models)
    rows = [(x["id"], x["label"], float(x["probability"])) for x in listed(tmp_path).values()]
    assert rows == [("2", "typo", 0), ("1", "b", 0.2), ("0", "a", 0.8)]
    page = (tmp_path / "out/mistakes.html").read_text(encoding="utf-8")
    assert re.findall(">(typo|b)<", page.partition("Least likely label first")[2]) == ["typo", "b"]


def test_a_sentence_is_as_likely_as_its_least_likely_tag(tmp_path, capsys):
    shares = {"O": 0.7, "B-X": 0.2, "I-X": 0.1}
    model = write_labeller(tmp_path / "model", "ForTokenClassification", shares)
    tags = [["O", "O"], ["O", "B-X"], ["B-X", "I-X"], ["B-Y", "O"]]
    long = {"tokens": ["it"] * 150, "tags": ["O"] * 149 + ["B-X"]}  # in several windows
    rows = [long, *({"tokens": ["whos", "it"], "tags": each} for each in tags)]
    predict(capsys, tmp_path, rows, model)
    assert [(x["label"], float(x["probability"])) for x in listed(tmp_path).values()] == [
        ("whos (Y)", 0),
        ("whos it (X)", 0.1),
        ("it (X)", 0.2),
        ("it (X)", 0.2),
        ("", 0.7),
    ]
    assert "missed" in (tmp_path / "out/mistakes.html").read_text(encoding="utf-8")
