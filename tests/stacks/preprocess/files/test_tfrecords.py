"""The ready features that classification and NER share."""

import gzip
from types import SimpleNamespace

import pytest

from mrc_base.errors import UserError
from preprocess.classify.files import Columns, read_texts
from preprocess.files.tfrecords import are_tfrecords, read_tfrecords
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import pretokenized_arrays

READY = {"input_ids": [2, 7, 3, 0], "input_mask": [1, 1, 1, 0], "segment_ids": [0, 0, 1, 0]}


def write_ready(path, *records):
    import tensorflow.compat.v1 as tf

    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            example = tf.train.Example()
            for name, numbers in {**READY, **record}.items():
                example.features.feature[name].int64_list.value.extend(numbers)
            writer.write(example.SerializeToString())
    return path


def test_ready_features_lose_their_padding_and_fillers(tmp_path, caplog):
    filler = {"is_real_example": [0], "input_mask": [0] * 4}
    plain = write_ready(tmp_path / "a", {"label_ids": [1, 2, 3, 0]}, {}, filler)
    (tmp_path / "b").write_bytes(gzip.compress(plain.read_bytes()))
    assert are_tfrecords([plain, tmp_path / "b"])
    records = read_tfrecords([plain, tmp_path / "b"], per_position=True)
    assert [record.id for record in records] == list("0123") and records[3].label_ids is None
    assert [array.tolist() for array in records[2][1:4]] == [[2, 7, 3], [0, 0, 1], [1, 2, 3]]
    assert "is_real_example is 0: 2" in caplog.text
    for entries, length, message in ((7, 3, "token id 7"), (8, 2, "has 3 tokens")):
        with pytest.raises(UserError, match=f"a, record 1: .*{message}"):
            pretokenized_arrays(
                records, SimpleNamespace(vocabulary=range(entries)), WindowShape(length)
            )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"label_ids": [1, 2, 3, 0]}, "label_ids has 4 numbers, and should have 1"),
        ({"input_mask": [1, 0, 1, 0]}, "input_mask must be ones"),
        ({"segment_ids": [0, 2, 0, 0]}, ".*segment_ids 0 or 1"),
        ({"input_ids": [2**40] * 4}, "input_ids must be"),
    ],
)
def test_bad_ready_features_are_refused(tmp_path, record, message):
    with pytest.raises(UserError, match=f"a, record 2: {message}"):
        read_texts([write_ready(tmp_path / "a", {}, record)], Columns())


def test_cut_or_mixed_ready_features_are_refused(tmp_path):
    path = write_ready(tmp_path / "a", {}, {})
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(UserError, match=r"a, record 2: .*cut short"):
        read_texts([path], Columns())
    (tmp_path / "b").write_text("text\na\n")
    with pytest.raises(UserError, match="files of one kind"):
        read_texts([path, tmp_path / "b"], Columns())
