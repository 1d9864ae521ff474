"""An example as the model sees it."""

import json
import re

import pytest

from tests.cli import ROOT
from tests.toy import run_here

BERT = ["--model", "google/bert_uncased_L-2_H-128_A-2"]
BRIDGE = {
    "id": "q1",
    "question": "Who built it?",
    "context": "The old bridge fell in a storm, and for ten years there was only a ferry. "
    "Ada Brunswick built the new one.",
    "answers": [{"text": "Ada Brunswick", "answer_start": 70}],
}


@pytest.fixture
def shown(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def inspect(content, *flags, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "data").write_text(text, encoding="utf-8")
        return run_here(capsys, "inspect", *BERT, "--train_file", "data", *flags, **options)

    return inspect


def test_the_docs_example_is_what_it_prints(tmp_path, capsys, monkeypatch):
    page = (ROOT / "docs" / "data.md").read_text(encoding="utf-8").replace("\\\n", "")
    command, printed = re.search(r"(?s)\$ run-mrc (inspect .*?)\n(.*?)```", page).groups()
    (tmp_path / "bridge.json").write_text(json.dumps([BRIDGE]))
    monkeypatch.chdir(tmp_path)
    assert run_here(capsys, *command.split()).out == printed + "\n"


def test_a_dropped_question_says_why(shown):
    lost = {**BRIDGE, "id": "q2", "answers": [{"text": "Tom", "answer_start": 0}]}
    said = shown([BRIDGE, lost], "--task", "squad", "--id", "q2").out
    assert "answer_not_found, dropped" in said and "'Tom' is not in the passage" in said
    assert "no window" in said and "q1" not in said


def test_an_unknown_id_is_an_error_after_the_others_are_shown(shown):
    said = shown([BRIDGE], "--task", "squad", "--id", "q1", "q9", expect=2)
    assert "'q1'" in said.out and "no example in use has the id 'q9'" in said.err


def test_the_users_text_stays_text(shown):
    forged = "\x1b[2J\u202e\ntrain, id 'x'"
    row = {**BRIDGE, "id": forged, "question": forged, "answers": [{"text": "Ada" + forged}]}
    said = shown([BRIDGE, row], "--task", "squad").out
    assert all(line.isprintable() for line in said.split("\n"))
    assert len(re.findall(r"(?m)^train, id", said)) == 2 and r"\x1b[2J\u202e\n" in said


def test_a_text_to_classify_shows_what_is_cut(shown):
    rows = "text,label\none two three four,good\nfive,bad\nsix,\nseven,bad\n"
    said = shown(rows, "--task", "classify", "--max_seq_length", 5).out
    assert "text: 'one two three four'\n  counted as: truncated\n" in said
    assert "label: 'good', number 1\n    [CLS] one two three [SEP]\n" in said
    assert "cause: has no label\n  no window" in said and "seven" not in said


def test_tags_stand_on_each_words_first_token(shown):
    said = shown("Tom B-PER\nsang O\n\nin O\nZyxby I-LOC\nHall I-LOC\n", "--task", "ner").out
    assert "'Zyxby Hall' is LOC" in said and "which is read as B-LOC" in said
    assert re.search(r"\[CLS\] in z/B-LOC (##\w+ )+hall/I-LOC \[SEP\]", said)


def test_masks_show_what_they_hide(shown):
    text = "a b c d e f g.\nh i j k l m n.\n\no p q r s t u.\nv w x y z a b.\n"
    said = shown(text, "--task", "pretrain", "--first", 1).out
    id_, tokens = re.search(r"(?s)id '(.+?)'.*3 as shown/hidden.*?\n +(.*)", said).groups()
    restored = " ".join(token.rpartition("/")[2] for token in tokens.split())
    assert tokens.count("/") == 3 and restored.startswith("[CLS] a b c d e f g . [SEP]")
    assert shown(text, "--task", "pretrain", "--id", id_).out == said


def test_each_split_of_a_held_out_share_has_its_own(shown):
    rows = [{**BRIDGE, "id": f"q{n}", "context": f"{BRIDGE['context']} {n}"} for n in range(10)]
    said = shown(rows, "--task", "squad", "--dev_share", 0.2, "--first", 99).out
    splits, ids = zip(*re.findall(r"(?m)^(\w+), id '(\w+)'", said))
    assert sorted(ids) == [row["id"] for row in rows] and splits.count("dev") == 2
