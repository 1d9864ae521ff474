"""What is a class, and what only looks like one."""

import json
import re

import pytest

from mrc_base.errors import UserError
from preprocess.classify.examples import Text, refuse_suspicious_labels, without_null_labels
from preprocess.classify.files import Columns
from preprocess.classify.store import load_store
from preprocess.files import limits
from preprocess.windows.cache import DataSource
from preprocess.windows.shape import WindowShape
from tests.unit.preprocess.samples import FAULTS, lines, saved, table, warnings_in
from tokenizations.tokenizer import Tokenizer


@pytest.fixture
def load(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n")
    tokenizer = Tokenizer(tmp_path / "vocab.txt", do_lower_case=True)

    def load(content, known=()):
        source = DataSource([saved(tmp_path, content)], not known, cache_dir=tmp_path / "cache")
        return load_store(source, tokenizer, WindowShape(32, 8, 8), Columns(), known)

    return load


def rows(*labels):
    return lines(*({"text": "a", "label": label} for label in labels))


@pytest.mark.parametrize(
    "content",
    [FAULTS / "minus_one_labels.jsonl", *(rows(0, 1, 2, x) for x in ("-1.0", -100, "-", "N/A"))],
)
def test_a_mark_for_no_label_is_no_class(load, caplog, content):
    store = load(content)
    assert (store.labels, store.report["dropped"]) == (("0", "1", "2"), 1)
    assert "a mark for none: 1 (" in caplog.text


@pytest.mark.parametrize(
    "labels", [(-1, 1), (-1, 0, 1), (-2, -1, 0, 1, 2), ("+", "-"), ("none", "some", "all")]
)
def test_the_same_spelling_can_be_a_class(load, labels):
    assert set(load(rows(*labels)).labels) == set(map(str, labels))


def test_the_models_labels_decide_for_a_dev_file(load):
    content = rows(-1, 0, 1)
    assert load(content, ("0", "1", "2")).report["unlabelled"] == 1
    assert load(content, ("0", "1", "2", "-1")).report["unlabelled"] == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FAULTS / "float_scores.jsonl", "look like scores, such as 5.0, and regression is not"),
        (rows(*["0,5", "1", "2,5"] * 9), "look like scores"),
        (
            FAULTS / "label_spellings.csv",
            "'Complaint' and 'complaint' and 'ｃｏｍｐｌａｉｎｔ'; 'praise' and 'praise.'",
        ),
        (rows(*["1", "1.0", "0"] * 2), "'1' and '1.0'"),
        (rows(*["not_ok", "Not OK", "ok"] * 2), "'Not OK' and 'not_ok'"),
    ],
)
def test_doubtful_labels_are_refused(load, content, cause):
    labels = load(content).labels
    with pytest.raises(UserError, match=re.escape(cause)):
        refuse_suspicious_labels("file", labels, labels, "train")


def test_a_label_of_its_own_on_each_row_is_warned_of(load, caplog):
    load(rows("a", "b", "c"))
    assert "each has a label of its own. Is --label_column right?" in caplog.text


@pytest.mark.parametrize(
    "labels",
    [
        ("C", "C++", "C#"),
        ("A", "A-"),
        ("1.5 star", "15 star", "1-2", "12"),
        ("0.0", "1.0", "2.0"),
        (1, -1),
    ],
)
def test_sound_labels_are_not(load, caplog, labels):
    classes = load(rows(*labels * 2)).labels
    refuse_suspicious_labels("file", classes, classes, "train")
    assert not warnings_in(caplog)


def test_too_many_labels_are_refused(load):
    content = "text,label\n" + "".join(f"a,{n}\n" for n in range(limits.MAX_LABELS + 1))
    with pytest.raises(UserError, match=r"20,001 labels .* the limit is 20,000"):
        load(content)


def test_prodigy_trains_on_what_was_accepted(load, caplog):
    assert list(load(FAULTS / "prodigy_textcat.jsonl").golds().values()) == ["COMPLAINT", "PRAISE"]
    assert "rejected, ignored or cancelled: 3 (" in caplog.text


def studio_task(label):
    result = {"from_name": "sentiment", "value": {"choices": [label]}}
    return {"data": {"text": "a"}, "annotations": [{"result": [result]}]}


BOTH = ["complaint", "praise"]


@pytest.mark.parametrize(
    "content",
    [
        FAULTS / "doccano_classify.jsonl",
        rows(["complaint"], [], ["praise"]),
        table(*({"text": "a", "label": [label]} for label in BOTH)),
        lines(*({"text": "a", "accept": [label], "answer": "accept"} for label in BOTH)),
        json.dumps(list(map(studio_task, BOTH))),
    ],
)
def test_a_list_of_one_is_that_label(load, content):
    assert list(load(content).golds().values()) == BOTH


def test_columns_that_may_hold_the_labels_are_named(load, caplog):
    with pytest.raises(UserError, match="--label_column"):
        load("text,stars\na,1\n")
    load("text,stars\na,1\n", ("1", "2"))
    assert "If the labels are in one of ['stars']" in caplog.text


def test_nan_among_names_is_a_class():
    texts = [Text(label, ("a",), label) for label in ("eng", "nan", "zho", "NaN")]
    assert [text.label for text in without_null_labels(texts, ())] == ["eng", "nan", "zho", None]
