import json
import re

import numpy as np
import pytest

from mrc_base.errors import UserError
from preprocess.reading import dumps
from preprocess.windows.dumps import write_dump
from tests.cli import ROOT
from tests.unit.preprocess.toy import ask, store_of, tokenizer

PER_TOKEN = ("input_ids", "segment_ids", "offsets")
PER_WINDOW = ("id", "start_position", "end_position", "format")


def dump(store, folder, split, dump_format):
    return write_dump(store, folder / f"{split}.{dump_format}", dumps.write_npy)


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr("preprocess.windows.dumps._POSITIONS_AT_ONCE", 3)  # for several blocks
    return store_of(
        ask("The b", ("b", 4), id="問\u2028"),
        ask("a", ("z", 0), id="dropped"),
        ask("臺灣 " * 12, ("灣", 22), text="a b c d e f", id="long"),
    )


@pytest.fixture
def lines(store, tmp_path):
    text = dump(store, tmp_path, "train", "jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


def test_jsonl_has_one_window_a_line(store, lines):
    assert len(lines) == len(store) == 6
    assert lines[0] == {
        "id": "問\u2028",
        "input_ids": tokenizer().ids_of("[CLS] a? [SEP] the b [SEP]"),
        "segment_ids": [0, 0, 0, 0, 1, 1, 1],
        "offsets": [[0, 0]] * 4 + [[0, 3], [4, 5], [0, 0]],
        "start_position": 5,
        "end_position": 5,
        "format": 1,
    }


def test_npy_holds_the_same(store, lines, tmp_path):
    windows = np.load(dump(store, tmp_path, "train", "npy"), allow_pickle=False)
    assert lines == [
        {
            **{name: window[name].item() for name in PER_WINDOW},
            **{name: window[name][: window["length"]].tolist() for name in PER_TOKEN},
        }
        for window in windows
    ]


def test_compact_npy_holds_the_same_when_read_as_the_manual_says(
    store, lines, tmp_path, monkeypatch
):
    monkeypatch.setattr(dumps, "MAX_PADDED_BYTES", 100)
    monkeypatch.chdir(tmp_path)
    dump(store, tmp_path, "train", "npy")
    manual = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[-1], names)
    assert lines == [
        {
            **{name: window[name].item() for name in PER_WINDOW},
            **{name: values.tolist() for name, values in zip(PER_TOKEN, names["unpack"](window))},
        }
        for window in names["windows"]
    ]


def test_tfrecord_holds_the_same(store, lines, tmp_path):
    import tensorflow.compat.v1 as tf

    records = list(tf.io.tf_record_iterator(str(dump(store, tmp_path, "train", "tfrecord"))))
    assert len(records) == len(lines)
    for record, line in zip(records, lines):
        features = tf.train.Example.FromString(record).features.feature
        assert set(features) == set(line)
        assert features["id"].bytes_list.value == [line.pop("id").encode()]
        for name, values in line.items():
            assert features[name].int64_list.value == np.ravel(values).tolist()


def test_a_store_without_windows_can_be_dumped(tmp_path):
    store = store_of(ask("a", ("z", 0)))
    assert len(np.load(dump(store, tmp_path, "dev", "npy"))) == 0
    assert dump(store, tmp_path, "dev", "jsonl").read_bytes() == b""


def test_a_failed_dump_is_named_and_leaves_nothing(store, tmp_path):
    (tmp_path / "train.npy").mkdir()
    with pytest.raises(UserError, match=r"train.npy: cannot be written"):
        dump(store, tmp_path, "train", "npy")
    assert [path.name for path in tmp_path.iterdir()] == ["train.npy"]
