"""Classification's files."""

import pytest

from mrc_base.errors import UserError
from preprocess.classify.files import Columns, read_texts
from tests.unit.preprocess.samples import FAULTS, lines

MRPC = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
QQP = "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n"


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


def test_early_doccano_gives_its_classes():
    texts = read_texts([FAULTS / "doccano_old_classes.jsonl"], Columns())
    assert [(text.id, text.label) for text in texts] == [("1", "4"), ("2", "5")]


@pytest.mark.parametrize(
    ("fields", "asked", "label"),
    [
        ({"annotations": [{"label": 4, "user": 1}, {"label": 4, "user": 2}]}, None, "4"),
        ({"annotations": [{"label": "late"}]}, "annotations", "late"),
        ({"annotations": []}, None, None),
        ({"annotations": [{"label": 4, "start_offset": 0, "end_offset": 1}]}, None, None),
        ({"annotations": [{"label": 4}], "category": "x"}, None, "x"),
        ({"annotations": [{"label": 4}], "stars": 2}, "stars", "2"),
    ],
)
def test_annotations_are_the_label_only_where_they_are_classes(tmp_path, fields, asked, label):
    assert read(tmp_path, lines({"text": "a", **fields}), label=asked) == [("0", ("a",), label)]


def test_named_columns(tmp_path):
    table = "text;标题;Body;label;stars\nt;a;b;l;5\n"
    assert read(tmp_path, table, texts=("标题", "body"), label="stars") == [("0", ("a", "b"), "5")]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("body,stars\na,1\n", {}, r"data: the header row lacks .*'body', 'stars'.*--text_columns"),
        ('{"text": "a"}\n{"body": "b"}', {}, "line 2: lacks"),
        ('{"text": "a"}', {"texts": ("text", "more")}, "line 1: lacks 'text' and 'more'"),
        ('{"text": "a", "label": {"x": 1}}', {}, "line 1: 'label' must be text or a number"),
        ('{"text": "a", "label": ["x", "y"]}', {}, "line 1: 'label' lists 2 labels"),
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
