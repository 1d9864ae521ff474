"""Examples that occur twice, and models that give one kind of answer."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.splits import overlap_of_training
from mrc_base.errors import UserError
from mrc_base.log import held_warnings
from preprocess.reading.examples import GoldAnswer, Question
from tests.toy import run_here, value_of


@pytest.fixture
def preprocess(tmp_path, toy, capsys):
    def run(task, *flags, **splits):
        for split, rows in splits.items():
            (tmp_path / split).write_text("\n".join(map(json.dumps, rows)))
            flags += (f"--{split}_file", tmp_path / split)
        flags += ("--vocab_file", value_of(toy, "--vocab_file"), "--output_dir", tmp_path / "out")
        said = run_here(capsys, "preprocess", "--task", task, *flags)
        return json.loads((tmp_path / "out" / "report.json").read_bytes()), said.err

    return run


def asked(key, question, context, answer):
    return {"id": key, "question": question, "context": context, "answers": [answer]}


def test_questions_that_are_trained_on_or_contradict_another_are_counted(preprocess):
    train = [
        asked("a", "Who?", "Ann met old Bob.", "old Bob"),
        asked("shorter", "Who?", "Ann met old Bob.", "Bob"),
        asked("other", "who?", "Ann met old Bob.", "Ann"),
    ]
    dev = [
        asked("copy", "WHO? ", "ann  met old bob.", "bob"),
        asked("near", "Whom?", "Ann met old Bob.", "Bob"),
        asked("new", "Who?", "Cy left.", "Cy"),
    ]
    report, said = preprocess("squad", "--keep_overlap", train=train, dev=dev, test=train)
    assert report["train"]["conflicting_duplicates_ids"] == ["other"]
    assert report["dev"]["also_in_training_ids"] == ["copy"]
    assert report["dev"]["on_a_training_passage_ids"] == ["near"]
    assert (report["test"]["also_in_training"], report["dev"]["conflicting_duplicates"]) == (3, 0)
    assert "warning: dev: examples that are also in training" in said
    assert "a different label: 1 (id other and id a)" in said


def test_a_first_copy_without_an_answer_does_not_hide_a_conflict(preprocess):
    train = [asked(name, "Who?", "Ann met Bob.", name) for name in ("none", "Ann", "Bob")]
    train[0].update(answers=[], is_impossible=True)
    train += [asked(str(n), f"Who is {n}?", "Cy left.", "Cy") for n in range(200)]
    report, _ = preprocess("squad", "--unanswerable", "false", dev=train)
    assert report["dev"]["conflicting_duplicates_ids"] == ["Bob"]


def test_a_class_of_training_is_not_called_a_mark_for_none_in_dev(preprocess):
    train = [{"text": f"a {label}", "label": label} for label in (-1, 0, 1, -2, 2)]
    dev = [{"text": f"b {label}", "label": label} for label in (-1, 2)]
    report, said = preprocess("classify", train=train, dev=dev)
    assert report["dev"]["unlabelled"] == 0 and "mark for none" not in said


def test_questions_of_dev_and_test_are_left_out_of_training_and_counted(preprocess, tmp_path):
    train = [asked(key, f"Who is {key}?", "Ann met old Bob.", "Bob") for key in "abcd"]
    dev = [asked("x", "WHO is a? ", "ann  met old bob.", "bob")]
    report, said = preprocess("squad", train=train, dev=dev, test=train[2:3])
    assert (report["train"]["left_out"], report["train"]["left_out_ids"]) == (2, ["a", "c"])
    assert np.load(tmp_path / "out" / "train.npy")["id"].tolist() == ["b", "d"]
    assert report["dev"]["also_in_training"] == report["test"]["also_in_training"] == 0
    assert "left out of training, since they are also in dev or test: 2 (id a; id c)" in said


def test_a_dev_file_that_is_the_training_file_is_refused(tmp_path):
    (tmp_path / "a").write_text(json.dumps(asked("a", "Who?", "Ann met Bob.", "Bob")))
    settings = Settings(task="squad", train_file=[tmp_path / "a"], dev_file=[tmp_path / "a"])
    with pytest.raises(UserError, match=r"every training example is also in dev.*--keep_overlap"):
        overlap_of_training(load_task("squad"), settings)


def test_so_is_a_corpus_unless_nothing_is_trained():
    settings = Settings(task="pretrain", train_file=["a.txt", "b.txt"], test_file=["./b.txt"])
    data = load_task("pretrain")
    with pytest.raises(UserError, match=r"b\.txt: is in both training and test"):
        overlap_of_training(data, settings)
    assert overlap_of_training(data, replace(settings, max_steps=0)) == []


def test_published_files_stay_whole(public_data, tmp_path):
    published, data = public_data / "cmrc2018" / "cmrc2018_dev.json", load_task("cmrc2018")
    settings = Settings(train_file=[published], dev_file=[published], max_dev_examples=5)
    assert overlap_of_training(data, settings) == []
    (tmp_path / "edited.json").write_bytes(published.read_bytes() + b"\n")
    edited = replace(settings, dev_file=[tmp_path / "edited.json"])
    assert len(overlap_of_training(data, edited)) == 5


@pytest.mark.parametrize(
    "task, row",
    [
        ("classify", lambda text, label: {"text": text, "label": label}),
        ("ner", lambda text, label: {"tokens": text.split(), "ner_tags": [f"B-{label}", "O"]}),
    ],
)
def test_texts_are_compared_too_and_a_share_keeps_copies_together(preprocess, task, row):
    train = [row("a b", "X"), row("c d", "Y"), row("A b", "Y"), row("c d", "Y")]
    dev = [row("e f", "X"), row("c d", "Y")]
    report, _ = preprocess(task, train=train, dev=dev)
    assert (report["train"]["left_out_ids"], report["dev"]["also_in_training"]) == (["1", "3"], 0)
    report, _ = preprocess(task, "--keep_overlap", train=train, dev=dev)
    assert report["train"]["conflicting_duplicates_ids"] == ["2"]
    assert report["dev"]["also_in_training_ids"] == ["1"]

    many = [row(f"a {n % 10}", "XY"[n % 2]) for n in range(40)]
    report, _ = preprocess(task, "--dev_share", 0.3, train=many)
    count = "examples" if task == "classify" else "sentences"
    assert (report["train"][count], report["dev"][count]) == (28, 12)
    assert report["dev"]["also_in_training"] == 0


@pytest.mark.parametrize(
    "lacking, abstained, words",
    [
        (50, 100, "seed 1 always abstains (100 of 100 dev questions, of which 50 have no answer)"),
        (50, 97, "nearly always abstains"),
        (50, 0, "never abstains"),
        (50, 3, "hardly ever abstains"),
        (50, 40, None),
        (0, 0, None),
        (98, 97, None),
    ],
)
def test_a_model_that_always_or_never_abstains_is_warned_of(lacking, abstained, words):
    golds = [() if n < lacking else (GoldAnswer("a", 0),) for n in range(100)]
    store = SimpleNamespace(examples=[Question(str(n), "?", "a", x) for n, x in enumerate(golds)])
    predictions = {str(n): "" if n < abstained else "a" for n in range(100)}
    with held_warnings() as said:
        load_task("squad2").warn_of_collapse("seed 1", SimpleNamespace(plain=store), predictions)
    assert [words in each for each in said] == ([True] if words else [])
