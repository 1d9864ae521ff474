"""Words and tags are found in whichever columns hold them."""

import logging

import pytest

from mrc_base.errors import UserError
from preprocess.ner.examples import TagColumns
from preprocess.ner.files import read_sentences
from tests.unit.preprocess.ner.test_files import mentions
from tests.unit.preprocess.samples import FAULTS, lines, saved, table, warnings_in

SENTENCES = [
    [("Acme", "B-ORG"), ("ships", "O"), ("from", "O"), ("Port", "B-LOC"), ("Alder", "I-LOC")],
    [("Rain", "O"), ("fell", "O")],
]
EXPECTED = [
    ("Acme ships from Port Alder", [("Acme", "ORG"), ("Port Alder", "LOC")]),
    ("Rain fell", []),
]
LISTS = [dict(zip(["words", "labels"], map(list, zip(*rows)))) for rows in SENTENCES]


def conll(row, head="", above="", gap="\n"):
    blocks = [
        above + "".join(row.format(s=s, n=n, w=w, t=t) + "\n" for n, (w, t) in enumerate(rows, 1))
        for s, rows in enumerate(SENTENCES)
    ]
    return head + gap.join(blocks)


def read(folder, content, *asked):
    sentences = read_sentences([saved(folder, content)], None, TagColumns(*asked))
    return [(each.text, (each.entities and mentions(each)) or []) for each in sentences]


LAYOUTS = {
    "numbered": FAULTS / "numbered_words.conll",
    "numbered, with spaces": conll("{n} {w} {t}"),
    "numbered, with stops": conll("{n}. {w} {t}"),
    "GermEval": conll("{n}\t{w}\t{t}\tO", above="#\thttp://example.org\t[2009-10-17]\n"),
    "Universal NER": conll("{n}\t{w}\t{t}\t-\t-", above="# sent_id = 1\n# text = Plan B\n"),
    "CoNLL 2003": conll("{w} NNP B-NP {t}", head="-DOCSTART- -X- -X- O\n\n"),
    "cuts of words": conll("{w} S {t}"),
    "a score behind": conll("{w} {t} 0.93", above="#id=7\n"),
    "offsets between": conll("{w}\t{n}\t{n}\t{t}"),
    "a document's name": conll("news/one 0 {n} {w} NN {t}", above="#begin document (one)\n"),
    "bars": conll("{w}|{t}"),
    "indented": conll("  {w} {t}"),
    "indented by a tab": conll("\t{w}\t{t}"),
    "commas": conll("{w},{t}", gap=",\n"),
    "a header": conll("{w}\t{t}", head="Token\tTag\n"),
    "simpletransformers": conll("{s},{w},{t}", head="sentence_id,words,labels\n", gap=""),
    "empty rows": conll("{s};{w};{t}\n;;", head="Sentence #;Word;Tag\n"),
    "JSON rows": conll('{{"sentence_id": {s}, "words": "{w}", "labels": "{t}"}}', gap=""),
    "JSON lists": lines(*LISTS),
    "an unknown name": lines(*({"tokens": x["words"], "bio": x["labels"]} for x in LISTS)),
    "lists in cells": table(*LISTS),
    "spaced cells": table(
        *({"text": " ".join(x["words"]), "labels": " ".join(x["labels"])} for x in LISTS)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike(tmp_path, caplog, layout):
    assert read(tmp_path, LAYOUTS[layout]) == EXPECTED
    assert not warnings_in(caplog)


def test_the_columns_are_named_in_the_log(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    read(tmp_path, LAYOUTS["GermEval"])
    assert "data: words from column 2, tags from column 3" in caplog.text


def test_a_table_of_words(tmp_path):
    expected = [("Acme ships", [("Acme", "ORG")]), ("Port Alder", [("Port Alder", "LOC")])]
    assert read(tmp_path, FAULTS / "simpletransformers_ner.csv") == expected
    once = "Sentence #,Word,Tag\nS1,Acme,B-ORG\n,ships,O\nS2,Port,B-LOC\n,Alder,I-LOC\n"
    assert read(tmp_path, once) == expected


def test_of_two_columns_of_tags_the_first_counts_unless_another_is_named(tmp_path, caplog):
    content = "Acme acme B-ORG B-firm\nships ship O O\n"
    assert read(tmp_path, content) == [("Acme ships", [("Acme", "ORG")])]
    assert "Column 4 has tags too" in caplog.text
    assert read(tmp_path, content, "2", "4") == [("acme ship", [("acme", "firm")])]


def test_fields_can_be_named(tmp_path, caplog):
    content = lines({"body": "Acme ships", "a": [[0, 4, "ORG"]], "b": [[5, 10, "ACT"]]})
    assert read(tmp_path, content, "body", "b") == [("Acme ships", [("ships", "ACT")])]
    read(tmp_path, lines({"text": "Acme", "names": {"ORG": ["Acme"]}}))
    assert "one of ['names'], name it with --label_column" in caplog.text


@pytest.mark.parametrize(
    "content", ["Blood type O is common", '{"text": "Blood type O is common"}']
)
def test_columns_that_a_model_remembers_leave_plain_text_alone(tmp_path, content):
    assert read(tmp_path, content, "2", "4") == [("Blood type O is common", [])]


def test_numbered_words_without_tags(tmp_path):
    assert read(tmp_path, conll("{n}\t{w}")) == [(text, []) for text, _ in EXPECTED]


@pytest.mark.parametrize(
    "content",
    [
        FAULTS / "labelstudio_spaced_type.conll",
        "Take\tO\nthe\tO\nvitamin\tB-Vitamin B\npills\tI-Vitamin B\n\n"
        "Port\tB-Place name\nAlder\tI-Place name\n",
        "word,tag\nTake,O\nthe,O\nvitamin,B-Vitamin B\npills,I-Vitamin B\n\n"
        "Port,B-Place name\nAlder,I-Place name\n",
    ],
)
def test_types_may_hold_spaces(tmp_path, content):
    found = [entities for _, entities in read(tmp_path, content)]
    assert found == [[("vitamin pills", "Vitamin B")], [("Port Alder", "Place name")]]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (FAULTS / "char_with_position.conll", "灯塔在青岛"),
        ("70 O\n号11 O\n青0 B-LOC\n岛1 I-LOC", "7号青岛"),
    ],
)
def test_the_position_after_a_character_is_dropped(tmp_path, caplog, content, text):
    assert read(tmp_path, content) == [(text, [("青岛", "LOC")])]
    assert "its place in a word, and dropped" in caplog.text


def test_words_that_end_in_digits_are_kept(tmp_path):
    assert read(tmp_path, "A4 B-X\nB52 O\n") == [("A4 B52", [("A4", "X")])]


@pytest.mark.parametrize(
    ("content", "asked", "cause"),
    [
        ("a NN B-NP O\nb NN I-NP PER\nc NN B-NP O\n", (), "line 2: 'PER' is not a tag"),
        ("Acme ORG\nPort LOC\nships O\n", (), "line 1: 'ORG' is not a tag"),
        (lines({"text": "a", "entities": [{"start": 0, "end": 1}]}), (), "spans with labels"),
        ("a b-per\nb o\nc o\n", (), "line 1: 'b-per' is not a tag"),
        ("a PER-B\nb PER-I\nc O\n", (), "line 1: 'PER-B' is not a tag"),
        ("word,tag\na,O\nb,PER\n", (), "line 3: the tag must be a name"),
        ("a O\nb O\n", (None, "3"), "has no column '3'.* from 1 to 2"),
        ("a O\nb O\n", ("2", "2"), "cannot hold both"),
        (lines({"tokens": ["a"], "labels": [0]}), (), "a name such as O or B-PER, not 0"),
        (lines({"tokens": ["a"], "entities": [[0, 1, "P"]]}), (), "has spans, but no 'text'"),
    ],
)
def test_labels_that_cannot_be_read_are_never_taken_for_none(tmp_path, content, asked, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content, *asked)


@pytest.mark.parametrize(
    "content",
    [
        FAULTS / "surrogate_halves.conll",
        "灯 O\n".encode() + b"\xe5\xa1 O\n" + "青 O\n".encode() * 9,
    ],
)
def test_a_damaged_line_is_named(tmp_path, content):
    with pytest.raises(UserError, match=r"line 2: not valid utf-8\. Repair or remove the line"):
        read(tmp_path, content)
