"""A classifier of another package, which uses `read_records`, `text_features` and the defaults."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

import mrc
from mrc.registry import TASKS
from mrc.tasks.sample_model import write_small_model
from mrc.tasks.splits import load_folds, load_splits
from mrc_base.log import held_warnings
from mrc_base.tokenizer_files import TokenizerFiles


class Line(NamedTuple):
    id: str
    group: str
    label: object
    source: str


def parse(record, source):
    return Line("", record["text"], int(record["stars"]) if "stars" in record else None, source)


class Stars(mrc.Task):
    architecture = "ForStarsClassification"
    signature = network = decode = score = None

    def read(self, files, settings):
        return mrc.read_records(files, settings, parse)

    def featurize(self, examples, tokenizer, settings):
        gold = [self.labels.index(str(x.label)) for x in examples]
        texts = [[x.group] for x in examples]
        return mrc.text_features(examples, texts, tokenizer, settings, gold=gold)


class Descending(Stars):
    def for_training(self, train, settings):
        return replace(self, labels=train.labels[::-1])


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(TASKS, "registered", dict(TASKS.registered))
    write_small_model(tmp_path, ["a b c d"])
    tokenizer = mrc.Tokenizer(TokenizerFiles.around(str(tmp_path / "vocab.txt")))
    (tmp_path / "a.csv").write_text("text,stars\na a a a,10\nb b b b,2\nc c c c,0\nd d d d,2\n")

    def run(task_class, split="train", **given):
        mrc.register("stars", task_class)
        given[f"{split}_file"] = [str(tmp_path / "a.csv")]
        settings = mrc.Settings(task="stars", **given)
        task, splits = load_splits(settings, tokenizer)
        load_folds(task, settings, tokenizer)
        return task, splits[split].batch(np.arange(len(splits[split])), 8)["gold"].tolist()

    return run


def test_the_labels_are_known_when_the_training_data_is_featurized(load):
    task, gold = load(Stars)
    assert (task.head.labels, gold) == (("0", "2", "10"), [2, 1, 0, 1])


def test_they_are_those_of_the_whole_file(load):
    task, gold = load(Stars, max_train_examples=1)
    assert (task.labels, gold) == (("0", "2", "10"), [2])


def test_label_ids_follow_the_labels_that_for_training_gives(load):
    task, gold = load(Descending)
    assert (task.labels, gold) == (("10", "2", "0"), [0, 1, 2, 1])


def test_without_training_data_they_are_the_files_own(load):
    assert load(Stars, "dev")[1] == [2, 1, 0, 1]


def test_one_label_is_refused_before_training(load, tmp_path):
    (tmp_path / "a.csv").write_text("text,stars\na,1\nb,1\n")
    with pytest.raises(mrc.UserError, match="the only label is '1'"):
        load(Stars)


def test_labels_that_would_be_read_back_as_other_values_are_refused():
    with pytest.raises(TypeError, match="must be strings"):
        Stars("stars", labels=(0, 1)).head  # noqa: B018


def test_folds_do_not_repeat_the_warnings_of_the_whole(load):
    with held_warnings() as warnings:
        load(Stars, folds=2, max_seq_length=5)
    counts = {each.split(": ")[-1][0] for each in warnings if "are cut" in each}
    assert counts == {"4"}


@pytest.mark.parametrize(
    "content",
    ["text\nyes, it is\nno\n", 'text\r\n"yes, it is"\r\nno\r\n', "\ufefftext\nyes, it is\nno"],
)
def test_a_table_may_have_one_column(tmp_path, content):
    (tmp_path / "a").write_bytes(content.encode())
    lines = Stars("stars").read([str(tmp_path / "a")], mrc.Settings())
    assert [each.group for each in lines] == ["yes, it is", "no"]
