"""NER's files, in every layout and scheme."""

import gzip

import pytest

from mrc_base.errors import UserError
from preprocess.ner.files import read_sentences


def mentions(sentence):
    return [(sentence.text[start:end], type_) for start, end, type_ in sentence.entities]


@pytest.mark.parametrize(
    "tags",
    [
        "B-P I-P I-P B-P O B-L",
        "I-P I-P I-P B-P O I-L",
        "B-P I-P E-P S-P O S-L",
        "B-P M-P E-P S-P O S-L",
        "B_P I_P L_P U_P O U_L",
    ],
)
def test_every_scheme_gives_the_same_entities(read, tags):
    rows = [
        f"{word} NN {tag}"
        for word, tag in zip(["Ann", "B.", "Lee", "Bo", "in", "Rome"], tags.split())
    ]
    (sentence,) = read("\ufeff" + "\r\n".join(["-DOCSTART- -X- O", "", "# id = 7", *rows]))
    assert (sentence.text, sentence.repair) == ("Ann B. Lee Bo in Rome", "")
    assert mentions(sentence) == [("Ann B. Lee", "P"), ("Bo", "P"), ("Rome", "L")]


def test_odd_words_are_words(read):
    first, second = read("[\tO\n#\tO\n#tag\tB-X\nNew York\tB-L\n\t\n#\tO\n\u3000\tO\n\u2028x\tO\n")
    assert (first.text, second.text) == ("[ # #tag New York", "# \u3000 \u2028x")
    assert mentions(first) == [("#tag", "X"), ("New York", "L")]
    assert second.source.endswith("data, line 6")


def test_a_column_of_chinese_has_no_added_spaces(read):
    (sentence,) = read("北 B-L\n京 E-L\n  O\n人 O\n", "gb18030")
    assert (sentence.text, mentions(sentence)) == ("北京 人", [("北京", "L")])


@pytest.mark.parametrize(
    "content, texts",
    [
        (" Ann took  vitamin B\n\nPlan B\n", [" Ann took  vitamin B", "Plan B"]),
        (
            "北京是一座城市。\n他住在北京。\n\n好的，谢谢你。",
            ["北京是一座城市。", "他住在北京。", "好的，谢谢你。"],
        ),
        ("Ann\nleft\n\nBo\n", ["Ann left", "Bo"]),
        ('{"text": "Ann"}\n{"tokens": ["Bo", "left"]}', ["Ann", "Bo left"]),
    ],
)
def test_unlabelled_text(read, content, texts):
    assert [(each.text, each.entities) for each in read(content)] == [(t, None) for t in texts]


def test_ids_run_through_the_files(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a O\n\nb O\n"))
    (tmp_path / "b").write_text('[{"text": "a"}, {"id": 1, "tokens": ["a"], "ner_tags": ["B-P"]}]')
    sentences = read_sentences([tmp_path / "a.gz", tmp_path / "b"])
    assert [each.id for each in sentences] == ["0", "1", "2", "1#2"]
    assert mentions(sentences[-1]) == [("a", "P")]


@pytest.mark.parametrize(
    "content, cause",
    [
        (" \n", "the file is empty"),
        ("-DOCSTART- O\n", "holds no sentences"),
        ("a O\nb O\nc PER\n", "line 3: 'PER' is not a tag"),
        ("a O\nb\n", "line 2: 'b' needs a word and a tag"),
        ('{"text": "a"}\n{"sentence": "a"}', "line 2: has no 'text'"),
        ('{"text": "a", "label": "sport"}', "line 1: 'label' must be like"),
        ('{"text": "a", "label": {"P": {"a": [0, 0]}}}', r"must be \[first, last\]"),
        ('{"text": "a", "label": {"P": {"b": [[0, 0]]}}}', "'b' is not in the text"),
        ('{"tokens": ["a"], "tags": [3]}', "a name such as O or B-PER, not 3"),
        ('[{"tokens": ["a"], "tags": []}]', r"\[0\]: has 1 tokens and 0 tags"),
    ],
)
def test_bad_files_are_refused(read, content, cause):
    with pytest.raises(UserError, match=f"data.*{cause}"):
        read(content)
