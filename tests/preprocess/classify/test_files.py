"""Classification's files, and the ready features that it shares with NER."""

import gzip

import pytest

from mrc_base.errors import UserError
from preprocess.classify.files import Columns, read_texts
from preprocess.files.tfrecords import are_tfrecords, check_fit, read_tfrecords

MRPC = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
QQP = "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n"
READY = {"input_ids": [2, 7, 3, 0], "input_mask": [1, 1, 1, 0], "segment_ids": [0, 0, 1, 0]}


def read(tmp_path, content, **columns):
    (tmp_path / "data").write_bytes(content.encode("utf-8"))
    return [text[:3] for text in read_texts([tmp_path / "data"], Columns(**columns))]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '{"label": "108", "label_desc": "edu", "sentence": "上课"}\n'
            '{"label": 1.50, "sentence": "b", "id": 7}\n{"sentence": "c", "label": true}\n'
            '{"sentence": "d"}\n',
            [
                ("0", ("上课",), "108"),
                ("7", ("b",), "1.50"),
                ("2", ("c",), "true"),
                ("3", ("d",), None),
            ],
        ),
        ('[{"sentence1": "a", "sentence2": "b", "label": 0}]', [("0", ("a", "b"), "0")]),
        (
            MRPC + '1\t5\t6\t"No," he said.\t"It is\n0\t7\t8\tx\ty"\n',
            [("0", ('"No," he said.', '"It is'), "1"), ("1", ("x", 'y"'), "0")],
        ),
        (  # as quoted cells, these two rows would parse as one
            QQP + '9\t1\t2\t"a\tb\t0\n9\t3\t4\tc"\td\t1\n',
            [("9", ('"a', "b"), "0"), ("9#2", ('c"', "d"), "1")],
        ),
        ('sentence\tlabel\n"whole"\t1\n', [("0", ('"whole"',), "1")]),
        ('text\tlabel\n"a ""b"""\tx\n', [("0", ('a "b"',), "x")]),
        ('text\tlabel\n"a\nb"\tx\n', [("0", ("a\nb",), "x")]),
        ('text,category\r\n"a,\nb", x \r\nc\r\n', [("0", ("a,\nb",), "x"), ("1", ("c",), None)]),
        ("text\na\n", [("0", ("a",), None)]),
        ("\ttext\n7\ta\n", [("0", ("a",), None)]),  # pandas leaves its index unnamed
        (";text\n7;a, b\n", [("0", ("a, b",), None)]),
    ],
)
def test_layouts(tmp_path, content, expected):
    assert read(tmp_path, content) == expected


def test_named_columns(tmp_path):
    table = "text;标题;Body;label;stars\nt;a;b;l;5\n"
    assert read(tmp_path, table, texts=("标题", "body"), label="stars") == [("0", ("a", "b"), "5")]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("body,stars\na,1\n", {}, r"data: the header row lacks .*'body', 'stars'.*--text_columns"),
        ('{"text": "a"}\n{"body": "b"}', {}, "line 2: lacks"),
        ('{"text": "a"}', {"texts": ("text", "more")}, "line 1: lacks 'text' and 'more'"),
        ('{"text": "a", "label": ["x"]}', {}, "line 1: 'label' must be text or a number"),
        ('{"text": "a"}\n{"text1": "a", "text2": "b"}', {}, "line 2: .*cannot be mixed"),
        ("[1]", {}, r"\[0\]: an example must be an object"),
        ("text,label\na,b,c\n", {}, "line 2: has 3 cells"),
        ("text,label,label\na,b,c\n", {}, "two columns are named 'label'"),
        ("text,label\n", {}, "holds no examples"),
        ("a,b,c\n1,2,3\n", {"texts": ("a", "b", "c")}, "one column or a pair"),
    ],
)
def test_refusals(tmp_path, content, columns, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, **columns)


def test_banking77_is_read_whole(public_data):
    texts = read_texts([public_data / "banking77/train.csv"], Columns())
    assert (len(texts), len({text.label for text in texts})) == (10003, 77)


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
    for sizes, message in (((7, 3), "token id 7"), ((8, 2), "has 3 tokens")):
        with pytest.raises(UserError, match=f"a, record 1: .*{message}"):
            check_fit(records, *sizes)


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
