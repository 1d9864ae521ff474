"""--task spans through every subcommand, on its sample."""

import json
import shutil

import numpy as np
import pytest

from mrc_base.files import read_json
from tests.end_to_end.serving.servers import serving
from tests.toy import results, run_here

QUESTION = "Who came to the fair?"
PASSAGE = "The stalls had plums. We met MÁRY  Alden, Carver and Ada."


@pytest.fixture(scope="module")
def run(shared_run):
    return shared_run("spans_run", "--task", "spans", "--seed", 1, "--threads", 1)


@pytest.fixture(scope="module")
def dev_file(run):
    return read_json(run / "settings.json")["dev_file"][0]


def spans_for(capsys, model, question, *flags):
    asked = ["--question", question, "--context", PASSAGE, *flags]
    return json.loads(run_here(capsys, "predict", "--model", model, *asked).out)["spans"]


def test_an_answer_is_a_list_of_slices_which_may_be_empty(run, capsys):
    spans = spans_for(capsys, run, QUESTION)
    assert [span["text"] for span in spans] == ["MÁRY  Alden", "Carver", "Ada"]
    assert all(PASSAGE[x["start"] : x["end"]] == x["text"] and x["probability"] < 1 for x in spans)
    assert spans_for(capsys, run, QUESTION, "--no_answer_threshold", -50) == []


def test_the_run_is_scored_reviewed_and_compared(run, dev_file, tmp_path, capsys):
    best = results(run)["seeds"][0]
    assert best["exact_f1"] > 80 > 20 > best["baseline"]["exact_f1"]
    files = ["--dev_file", dev_file, "--predictions", run / "seed_1" / "predictions.json"]
    scores = json.loads(run_here(capsys, "evaluate", "--task", "spans", *files).out)
    assert (scores["exact_f1"], scores["overlap_f1"]) == (best["exact_f1"], best["overlap_f1"])
    report = (run / "report.html").read_text("utf-8")
    assert "By number of answers" in report and "other folds of dev" in report
    compared = run_here(capsys, "compare", run, shutil.copytree(run, tmp_path / "copy")).out
    assert "OVERLAP_F1" in compared and f"{best['overlap_f1']:.2f}" in compared
    assert "`exact_f1`" in (run / "seed_1" / "best" / "README.md").read_text("utf-8")


@pytest.mark.parametrize("kind", [None, "onnx"])
def test_a_saved_model_answers_at_its_fitted_threshold(run, dev_file, tmp_path, capsys, kind):
    model, best, found = run / "seed_1" / "best", results(run)["seeds"][0], tmp_path / "found"
    assert best["exact_f1_at_saved"] > best["exact_f1_at_zero"]
    if kind:
        run_here(
            capsys, "export", "--model", model, "--format", kind, "--output_dir", tmp_path / kind
        )
        model = tmp_path / kind
    said = run_here(capsys, "predict", "--model", model, "--input", dev_file, "--output_dir", found)
    assert f"EXACT_F1 {best['exact_f1_at_saved']:.2f}" in said.err
    assert (found / "mistakes.html").exists()


def test_inspect_and_dumps_show_the_tags(run, tmp_path, capsys):
    row = {"question": QUESTION, "context": "We met Mary Alden and Ada."}
    (tmp_path / "q.json").write_text(json.dumps({**row, "answers": ["Mary Alden", "Ada"]}))
    flags = ["--task", "spans", "--model", run / "seed_1" / "best"]
    flags += ["--train_file", tmp_path / "q.json"]
    assert "mary/B alden/I and ada/B ." in run_here(capsys, "inspect", *flags).out
    run_here(capsys, "preprocess", *flags, "--output_dir", tmp_path / "dump")
    (window,) = np.load(tmp_path / "dump" / "train.npy")
    assert window["label_ids"].tolist() == [-100] * 8 + [0, 0, 1, 2, 0, 1, 0, -100]
    assert window["offsets"][window["label_ids"] == 1].tolist() == [[7, 11], [22, 25]]


def test_qa_stops_on_the_same_data(run, dev_file, tmp_path, capsys):
    flags = ["--model", run / "seed_1" / "best", "--train_file", dev_file, "--output_dir", tmp_path]
    assert "Give --task spans" in run_here(capsys, "--task", "qa", *flags, expect=2).err


@pytest.mark.parametrize(
    ("answer", "flags", "cause"),
    [
        ("", [], "the answer is blank"),
        ("Carver", ["--strict"], "q.csv, line 2"),
        ("Carver", ["--negatives", 0.5], "--negatives is for a reader"),
    ],
)
def test_what_cannot_be_right_stops_it(run, tmp_path, capsys, answer, flags, cause):
    rows = ["context,question,answer", "We met Ada.,Who?,ADA", f"We met Carver.,Who?,{answer}"]
    (tmp_path / "q.csv").write_text("\n".join(rows))
    files = ["--model", run / "seed_1" / "best", "--train_file", tmp_path / "q.csv"]
    assert cause in run_here(capsys, "inspect", *files, *flags, expect=2).err


def test_a_server_gives_the_same_spans(run, capsys):
    expected = [(x["text"], x["start"], x["end"]) for x in spans_for(capsys, run, QUESTION)]
    with serving("--model", run) as server:
        status, spans = server.post({"question": QUESTION, "context": PASSAGE})
        assert (status, [(x["answer"], x["start"], x["end"]) for x in spans]) == (200, expected)
        assert server.post({"question": QUESTION, "context": ""}) == (200, [])
