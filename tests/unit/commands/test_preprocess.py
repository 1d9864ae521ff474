import json
import re
import shutil
from pathlib import Path

import pytest

from mrc_base.files import write_text
from tests.cli import ROOT
from tests.toy import run_here, value_of


def dumping(toy, folder):
    vocabulary = ["--vocab_file", value_of(toy, "--vocab_file")]
    return ["preprocess", *vocabulary, "--dump_format", "jsonl", "--output_dir", folder]


def test_a_dump_never_replaces_the_data(toy, tmp_path, capsys):
    data = shutil.copy(value_of(toy, "--dev_file"), tmp_path / "dev.jsonl")
    before = data.read_bytes()
    said = run_here(capsys, *dumping(toy, tmp_path), "--dev_file", data, expect=2).err
    assert "is one of the data files" in said and data.read_bytes() == before


def test_another_splits_old_dump_is_kept_and_named(toy, tmp_path, capsys):
    (tmp_path / "train.jsonl").write_text("old")
    said = run_here(capsys, *dumping(toy, tmp_path), "--dev_file", value_of(toy, "--dev_file")).err
    assert "train.jsonl: is left as it was" in said
    assert (tmp_path / "train.jsonl").read_text() == "old"


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        ("google/bert_uncased_L-2_H-128_A-2", "ada king"),
        ("distilbert/distilroberta-base", " Ada King"),
    ],
)
def test_the_docs_load_a_dump_and_its_tokenizer(model, answer, tmp_path, capsys, monkeypatch):
    rows = [
        {"question": "Who?", "context": f"It was Ada King{rest}", "answers": ["Ada King"]}
        for rest in (".", ", and nobody else.")
    ]
    (tmp_path / "train.json").write_text(json.dumps(rows))
    monkeypatch.chdir(tmp_path)
    flags = ["preprocess", "--task", "squad", "--train_file", "train.json"]
    flags += ["--dump_format", "tfrecord", "--output_dir"]
    run_here(capsys, *flags, "features", "--model", model)

    page = (ROOT / "docs" / "data.md").read_text(encoding="utf-8")
    section = page.partition("### With TensorFlow")[2].partition("\n### ")[0]
    made = {}
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", section)), made)
    assert made["answer"] == answer
    theirs = made["tokenizer"](["Who?"] * 2, [row["context"] for row in rows], padding=True)
    mask = made["batch"]["input_mask"].numpy()
    assert mask.tolist() == theirs["attention_mask"]
    assert (made["batch"]["input_ids"].numpy() == mask * theirs["input_ids"]).all()

    dump, own = tmp_path / "features" / "train.tfrecord", tmp_path / "features" / "tokenizer"
    before = dump.read_bytes()
    vocabulary = next(filter(Path.exists, [own / "tokenizer.json", own / "vocab.txt"]))
    assert "warning" not in run_here(capsys, *flags, "features", "--vocab_file", vocabulary).err
    assert dump.read_bytes() == before


@pytest.mark.parametrize("name", ["train.jsonl", "report.json", "tokenizer/a.txt", "labels.txt"])
def test_the_users_own_file_stops_it_before_any_data_is_read(toy, tmp_path, capsys, name):
    mine, unread = tmp_path / "out" / name, tmp_path / "empty.conll"
    write_text(mine, "mine")
    unread.touch()
    words = [*dumping(toy, tmp_path / "out"), "--task", "ner", "--train_file", unread]
    assert f"holds {name}, which run-mrc has no record" in run_here(capsys, *words, expect=2).err
    assert mine.read_text() == "mine"


def test_its_own_files_are_replaced_until_they_are_edited(toy, tmp_path, capsys):
    (tmp_path / "labels.txt").write_text("mine")  # only NER writes one
    words = [*dumping(toy, tmp_path), "--task", "drcd", "--dev_file", value_of(toy, "--dev_file")]
    for count in (3, 2):
        run_here(capsys, *words, "--max_dev_examples", count)
        assert len((tmp_path / "dev.jsonl").read_text().splitlines()) == count
    (tmp_path / "dev.jsonl").write_text("edited")
    assert "dev.jsonl, which has changed" in run_here(capsys, *words, expect=2).err
    assert (tmp_path / "dev.jsonl").read_text() == "edited"
    assert (tmp_path / "labels.txt").read_text() == "mine"
