"""--task classify through every verb."""

import json
import shutil

import numpy as np
import pytest

from mrc import Reader, UserError
from mrc_base.files import read_json, write_json
from tests.end_to_end.inference.export.exports import export
from tests.stacks.tasks.classify import test_task as in_stacks
from tests.stacks.tasks.classify.test_task import LABELS, run_mrc

run = in_stacks.run
best = in_stacks.best
dev = in_stacks.dev


def predicted(dev, folder, *models):
    run_mrc("predict", "--model", *models, "--input", dev, "--output_dir", folder, "--threads", 1)
    return read_json(folder / "predictions.json")


def relabelled(best, folder, **changes):
    shutil.copytree(best, folder)
    write_json(folder / "config.json", {**read_json(best / "config.json"), **changes})
    return folder


def test_predict_reproduces_the_runs_files(run, dev, tmp_path):
    predicted(dev, tmp_path, run)
    for name in ("predictions.json", "nbest.json"):
        assert (tmp_path / name).read_bytes() == (run / "seed_1" / name).read_bytes()


def test_one_text_or_pair(best, capsys):
    for parts in (["The drain is damaged."], ["The pond looks unsafe.", "Thank you."]):
        run_mrc("predict", "--model", best, "--text", *parts)
    single, pair = map(json.loads, capsys.readouterr().out.splitlines())
    assert single["label"] == "water" and single["probability"] > 0.5
    assert sum(each["probability"] for each in pair["nbest"]) == pytest.approx(1, abs=1e-5)


def test_models_vote_by_the_names_of_labels(run, best, dev, tmp_path):
    other = relabelled(best, tmp_path / "other", id2label=dict(enumerate(LABELS[::-1])))
    predicted(dev, tmp_path, best, other)
    alone, voted = (
        {each["label"]: each["probability"] for each in read_json(folder / "nbest.json")["dev-0"]}
        for folder in (run / "seed_1", tmp_path)
    )
    mirrored = {a: (alone[a] + alone[b]) / 2 for a, b in zip(LABELS, LABELS[::-1])}
    assert voted == pytest.approx(mirrored, abs=1e-5)


def test_misuse_is_refused(best, tmp_path, capsys):
    other = relabelled(best, tmp_path / "other", id2label=dict(enumerate("abcd")))
    multiple = relabelled(best, tmp_path / "many", problem_type="multi_label_classification")
    (multiple / "mrc_settings.json").unlink()
    for words, message in [
        ([best, "--question", "a", "--context", "b"], "is for --task classify: give --text"),
        ([best, "--task", "squad", "--text", "a"], "no trained head for --task squad"),
        ([best, "--text", "a", "b", "c"], "one text or a pair"),
        ([best, other, "--text", "a"], "different labels"),
        ([multiple, "--text", "a"], "no installed task supports"),
    ]:
        run_mrc("predict", "--model", *words, expect=2)
        assert message in capsys.readouterr().err
    with pytest.raises(UserError, match="Reader only answers questions"):
        Reader.load(best)


@pytest.mark.parametrize(
    "kind",
    [
        "tf1_checkpoint",
        "onnx",
        "onnx --quantize int8",
    ],
)
def test_exports_predict_as_their_source(run, best, dev, tmp_path, kind):
    kind, *more = kind.split()
    folder = export(best, kind, tmp_path / "export", *more)
    assert predicted(dev, tmp_path, folder) == read_json(run / "seed_1/predictions.json")


def test_the_report_lists_mistakes_as_text(run, dev, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    row = {"id": "dev-0", "sentence": "<script>alert(1)</script>", "label": "<b>"}
    write_json(tmp_path / "dev.json", [row])
    run_mrc("report", copy, "--dev_file", tmp_path / "dev.json")
    page = (copy / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page and "<script>" not in page
    assert "on 1 dev examples" in page and "is not the dev data" in page
    assert "on 200 dev examples" in (run / "report.html").read_text(encoding="utf-8")


def preprocess(best, folder, train, dev, *flags, expect=0):
    for split, content in (("train", train), ("dev", dev)):
        (folder / f"{split}.csv").write_text(content)
        flags += (f"--{split}_file", folder / f"{split}.csv")
    words = ["preprocess", "--task", "classify", "--model", best, "--output_dir", folder]
    run_mrc(*words, *flags, expect=expect)


def test_what_is_dropped_cut_or_unseen_is_reported(best, tmp_path, capsys):
    train = "text,label\nthe pond,10\nthe old drain is damaged,9\nthe well,\n"
    for dump_format in ("npy", "jsonl"):
        flags = ["--max_seq_length", 5, "--dump_format", dump_format]
        preprocess(best, tmp_path, train, "text,label\nthe,10\nthe,new\n", *flags)
        assert "unseen in training, whose examples count as wrong: 1" in capsys.readouterr().err
    report = read_json(tmp_path / "report.json")
    assert (report["train"]["dropped_ids"], report["train"]["truncated_ids"]) == (["2"], ["1"])
    assert (report["dev"]["labels"], report["dev"]["unseen_labels"]) == (["9", "10"], ["new"])
    assert np.load(tmp_path / "dev.npy")["label_ids"].tolist() == [1, -1]
    lines = map(json.loads, (tmp_path / "train.jsonl").read_text().splitlines())
    for line, row in zip(lines, np.load(tmp_path / "train.npy")):
        assert line["input_ids"] == row["input_ids"][: row["length"]].tolist()


@pytest.mark.parametrize(
    ("train", "flags", "message"),
    [
        ("text,stars\na,1\n", [], "no example has a label"),
        ("text,label\na,x\n", [], "the only label is 'x'"),
        ("text,label\na,x\nb,y\nc,\n", ["--strict"], "train.csv, line 4 (id 2): has no label"),
        ("text1,text2,label\na,a,x\nb,b,y\n", [], "single texts, and the training data pairs"),
        ("text,label\na,x\nb,y\n", ["--max_seq_length", 2], "leaves no room"),
    ],
)
def test_bad_training_data_is_refused(best, tmp_path, capsys, train, flags, message):
    preprocess(best, tmp_path, train, "text\nd\n", *flags, expect=2)
    assert message in capsys.readouterr().err


def test_ready_features_give_the_batches_of_their_text(tmp_path, best, dev):
    ready = tmp_path / "text/train.tfrecord"
    for name, file, kind in (
        ("text", dev, "tfrecord"),
        ("text", dev, "npy"),
        ("ready", ready, "npy"),
    ):
        flags = ["--train_file", file, "--dump_format", kind, "--output_dir", tmp_path / name]
        run_mrc("preprocess", "--task", "classify", "--model", best, *flags)
    text, again = (np.load(tmp_path / name / "train.npy") for name in ("text", "ready"))
    assert len(text) == 200 and (text == again).all()


@pytest.mark.parametrize(
    "words",
    ["download", "evaluate --predictions p.json", "preprocess --vocab_file v --output_dir out"],
)
def test_no_verb_promises_published_files(words, capsys):
    run_mrc(*words.split(), "--task", "classify", expect=2)
    assert "has no published" in capsys.readouterr().err
