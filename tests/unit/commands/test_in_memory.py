"""Data in memory gives the examples of the same data in a file."""

import datetime
import json

import numpy as np
import pytest

from mrc.commands.in_memory import as_files
from mrc.registry import load_task
from mrc.settings import Settings
from mrc_base.errors import UserError
from preprocess.files import limits

QUESTIONS = [
    {
        "id": "a",
        "context": "河在 Oslo",
        "question": "Where?",
        "answers": {"text": ["Oslo"], "answer_start": [3]},
    },
    {
        "id": "b",
        "context": "No river",
        "question": "Who?",
        "answers": {"text": [], "answer_start": []},
    },
]


@pytest.fixture
def written(tmp_path):
    return lambda data: as_files({"dev_file": data}, tmp_path / "given")["dev_file"]


@pytest.fixture
def stored(written):
    return lambda data: json.loads(written(data).read_bytes())


def test_records_are_read_as_questions_whatever_the_encoding_of_other_files(written):
    path = written(iter(QUESTIONS))
    first, second = load_task("squad2").read([str(path)], Settings(encoding="big5"))
    assert (first.id, first.context, len(first.answers)) == ("a", "河在 Oslo", 1)
    assert not second.answers and "dev_file, [1]" in second.source


def test_numpy_values_and_missing_ones_become_plain(stored):
    record = {
        "a": {"b": np.array([1, 2], np.int32), "c": np.array(["x"], object)},
        "d": [np.float32(0.1), np.bool_(True), np.str_("s"), np.nan, 2.0, "\ud800"],
        3: datetime.date(2020, 1, 2),
    }
    expected = {"a": {"b": [1, 2], "c": ["x"]}, "d": [0.1, True, "s", None, 2, "\ud800"]}
    assert repr(stored([record])) == repr([{**expected, "3": "2020-01-02"}])


def test_a_list_may_mix_files_and_data(written):
    first, second = written(["a.json", QUESTIONS])
    assert first == "a.json" and second.name == "dev_file[1]"


@pytest.mark.parametrize(
    "data, said",
    [
        ([{}, "text"], r"dev_file, \[1\]: must be a dict, not a str"),
        ([{"a": {"b": b"x"}}], r"dev_file, \[0\]: 'a.b' holds a bytes"),
        ([{"a": float("inf")}], r"dev_file, \[0\]: 'a' is infinite"),
        (["a.json", []], r"dev_file\[1\]: holds no records"),
        ({"train": QUESTIONS}, r'not a dict\. .*\["train"\]'),
        (5, "dev_file: expected a path"),
    ],
)
def test_bad_data_is_refused_with_its_argument_and_record(written, data, said):
    with pytest.raises(UserError, match=said):
        written(data)


def test_no_training_data_does_not_mean_the_sample(tmp_path):
    with pytest.raises(UserError, match="train_file: holds no records"):
        as_files({"train_file": []}, tmp_path)


def test_an_endless_stream_stops_at_the_limit(written, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="dev_file: holds more than"):
        written(iter(lambda: QUESTIONS[0], None))
