"""The same questions, saved in every ordinary way, read the same."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preprocess.reading.examples import GoldAnswer
from preprocess.reading.files import read_questions

MILL = 'The mill, built in 1820,\nstands by the "Old Bridge"; it is red.'
RIVER = "長江全長6300公里，是亞洲最長的河。"
EXPECTED = [
    ("a", "When was it built?", MILL, (GoldAnswer("1820", 19),)),
    ("b", "Where is it?", MILL, (GoldAnswer('the "Old Bridge"', 35),)),
    ("c", "長江多長？", RIVER, (GoldAnswer("6300公里", 4),)),
]
ROWS = [
    {
        "id": id_,
        "context": context,
        "question": question,
        "answers": {"text": [answer.text], "answer_start": [answer.start]},
    }
    for id_, question, context, (answer,) in EXPECTED
]
PARAGRAPHS = [
    {
        "context": context,
        "qas": [
            {"id": id_, "question": question, "answers": [{"text": text, "answer_start": start}]}
        ],
    }
    for id_, question, context, ((text, start),) in EXPECTED
]
SQUAD = {"version": "1.1", "data": [{"title": "Things", "paragraphs": PARAGRAPHS}]}
HEADER = ["id", "context", "question", "answer", "answer_start"]
CELLS = [[id_, context, question, *answer] for id_, question, context, (answer,) in EXPECTED]


def as_json(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def as_lines(values, end="\n"):
    return "".join(as_json(value) + end for value in values)


def as_table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def save(folder, content, name="data.bin"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode("utf-8"))
    return path


def read(folder, content, encoding=None):
    return [question[:4] for question in read_questions([save(folder, content)], encoding)]


def answers_of(folder, **fields):
    [question] = read(folder, json.dumps({"context": "See [1] or x.", "question": "q", **fields}))
    return question[3]


LAYOUTS = {
    "squad": as_json(SQUAD),
    "squad, indented, CRLF": as_json(SQUAD, indent=2).replace("\n", "\r\n"),
    "articles": as_json(SQUAD["data"]),
    "paragraph lines": as_lines(PARAGRAPHS),
    "array": as_json(ROWS),
    "rows under data": as_json({"data": ROWS}),
    "lines": as_lines(ROWS),
    "lines, blank ones between": "\n" + as_lines(ROWS, "\r\n\r\n"),
    "lines of joined files": as_lines(ROWS, "\n\ufeff"),
    "indented objects": "\n".join(as_json(row, indent=1) for row in ROWS),
    "csv": as_table([HEADER, *CELLS]),
    "tsv": as_table([HEADER, *CELLS], delimiter="\t"),
    "semicolons": as_table([HEADER, *CELLS], delimiter=";", quoting=csv.QUOTE_ALL),
    "sep line": "sep=^\r\n" + as_table([HEADER, *CELLS], delimiter="^"),
    "title, empty rows": as_table(
        [["[Draft] set"], ["Question", ""], [], HEADER, [""] * 5, *CELLS]
    ),
    "synonyms": as_table([["QID", " Passage", "QUERY", "Answer Text", "Answer-Start"], *CELLS]),
    "pandas index": as_table([["", *HEADER], *([n, *row] for n, row in enumerate(CELLS))]),
    "text column": as_table([["id", "context", "question", "text", "answer_start"], *CELLS]),
    "joined tables": as_table([HEADER, CELLS[0], HEADER, *CELLS[1:]]),
    "answers cell": as_table([ROWS[0], *(row.values() for row in ROWS)]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike_without_warnings(tmp_path, caplog, layout):
    assert read(tmp_path, LAYOUTS[layout]) == EXPECTED
    assert read(tmp_path, gzip.compress(LAYOUTS[layout].encode("utf-8"))) == EXPECTED
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_parquet(tmp_path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "rows")
    assert read(tmp_path, (tmp_path / "rows").read_bytes()) == EXPECTED


def test_several_files_keep_their_order_and_share_passages(tmp_path):
    first = save(tmp_path, as_lines(ROWS[:1]), "one.csv")
    second = save(tmp_path, as_table([HEADER, *CELLS[1:]]), "two.json")
    questions = read_questions([first, second])
    assert [question[:4] for question in questions] == EXPECTED
    assert questions[0].context is questions[1].context
    assert questions[2].source == f"{second}, line 4"


def test_cmrc_numbers_keep_their_spelling(tmp_path):
    text = """[{"context_id": "P", "context_text": "c", "qas":
        [{"query_id": 7, "query_text": "q", "answers": ["x", 1.50, 147.0, 20, 1e3]}]}]"""
    spellings = ["x", "1.50", "147.0", "20", "1e3"]
    assert read(tmp_path, text) == [("7", "q", "c", tuple(map(GoldAnswer, spellings)))]


def test_mrqa_labels_by_span_and_scores_by_answers(tmp_path, caplog):
    question = {
        "id": "old",
        "qid": "new",
        "question": "Who won?",
        "answers": ["The Broncos", "Denver"],
        "detected_answers": [{"text": "The Broncos", "char_spans": [[0, 3], [5, 11]]}],
    }
    text = as_lines([{"header": {}}, {"context": "Then Broncos won.", "qas": [question]}])
    answers = (GoldAnswer("Broncos", 5), GoldAnswer("The Broncos"), GoldAnswer("Denver"))
    assert read(tmp_path, text) == [("new", "Who won?", "Then Broncos won.", answers)]
    assert "none of their answers: 1" in caplog.text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, None),
        ({"answers": None}, None),
        ({"answers": []}, ()),
        ({"answers": "[]"}, ()),
        ({"answer": ""}, ()),
        ({"answers": {"text": [], "answer_start": []}}, ()),
        ({"answers": [{"text": "", "answer_start": -1}]}, ()),
        ({"is_impossible": "True"}, ()),
        ({"answers": ["x"], "is_impossible": "false"}, (GoldAnswer("x"),)),
        ({"answers": ["", "x"]}, (GoldAnswer("x"),)),
        ({"answer": 0}, (GoldAnswer("0"),)),
        ({"answer": "[1]"}, (GoldAnswer("[1]"),)),
        ({"answer": "[sic]"}, (GoldAnswer("[sic]"),)),
        ({"answers.text": "['x' 'y']", "answers.answer_start": "[ 1 20]"}, (("x", 1), ("y", 20))),
    ],
)
def test_forms_of_answers(tmp_path, fields, expected):
    assert answers_of(tmp_path, **fields) == expected


@pytest.mark.parametrize(
    ("start", "expected"),
    [(0, 0), (-1, None), ("NaN", None), (12.0, 12), (" 12", 12), ("12,00", 12), ("1.2E+01", 12)],
)
def test_forms_of_offsets(tmp_path, start, expected):
    assert answers_of(tmp_path, answer="x", answer_start=start) == (GoldAnswer("x", expected),)


@pytest.mark.parametrize(
    "cell",
    [
        """{"text": ["it's", "array(1 2)"], "answer_start": [3, 10]}""",
        """[{'text': "it's", 'answer_start': 3}, {'text': 'array(1 2)', 'answer_start': 10}]""",
        """{'text': array(["it's",\n 'array(1 2)'],\n dtype=object), """
        """'answer_start': array([ 3, 10], dtype=int32)}""",
        """{'text': ["it's", np.str_('array(1 2)')], 'answer_start': [np.int64(3), 10]}""",
    ],
)
def test_answers_cells_from_pandas_and_datasets(tmp_path, cell):
    [question] = read(tmp_path, as_table([["context", "question", "answers"], ["c", "q", cell]]))
    assert question[3] == (GoldAnswer("it's", 3), GoldAnswer("array(1 2)", 10))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ('{"context": "c", "question": "q", "answer": "c", "is_impossible": 1}', "are ignored"),
        ('{"context": "c", "question": "q", "answers": [], "is_impossible": 0}', "marked possible"),
        ('{"context": "c", "question": " "}', "is empty"),
        ("context,question,answer\nc,q,c\nd,q\n", "unlike the rest"),
        ("context,question,reply\nc,q,c\n", "no labels. Not used: 'reply'"),
    ],
)
def test_oddities_are_warned_of(tmp_path, caplog, text, warning):
    assert not read(tmp_path, text)[-1][3]
    assert warning in caplog.text
    assert "data.bin, line" in caplog.text


def test_unquoted_tsv_keeps_its_quotes(tmp_path, caplog):
    [question] = read(tmp_path, 'context\tquestion\n"Go," he said.\tWho?\n')
    assert question[2] == '"Go," he said.'
    assert "read as text" in caplog.text


def test_spaces_after_commas(tmp_path):
    assert read(tmp_path, 'id, context, question\n1, "a, b", q\n') == [("1", "q", "a, b", None)]


def test_a_cell_of_a_million_characters(tmp_path):
    passage = "a line\r\n" * 125_000
    assert read(tmp_path, as_table([["context", "question"], [passage, "q"]]))[0][2] == passage


@settings(max_examples=40)
@given(st.text('ab ,;|\t\r\n"\\\u2028é長😀').map("x{}".format), st.sampled_from(",\t;"))
def test_any_passage_survives_a_table_and_json_lines(tmp_path, passage, separator):
    table = as_table([["context", "question"], [passage, "q"]], delimiter=separator)
    lines = as_lines([{"context": passage, "question": "q"}])
    assert read(tmp_path, table)[0][2] == read(tmp_path, lines)[0][2] == passage


def test_made_up_ids_depend_on_the_text_alone(tmp_path):
    table = save(tmp_path, "context,question\nc,one\nc,two\nd,one\n", "a")
    lines = save(tmp_path, '{"id": null, "context": "c", "question": "two"}', "b")
    ids = [question.id for question in read_questions([table])]
    assert len(set(ids)) == 3
    assert read_questions([lines])[0].id == ids[1] == "q-edf81899d43a4c30"


def test_duplicate_ids_lose_no_question(tmp_path, caplog):
    rows = [{"id": id_, "context": "c", "question": "q"} for id_ in [1, "1", "1#2", 1]]
    assert [question[0] for question in read(tmp_path, as_json(rows))] == ["1", "1#3", "1#2", "1#4"]
    assert "their id: 2 ('1' is now '1#3' at" in caplog.text


def test_lone_surrogates_are_replaced_in_place(tmp_path, caplog):
    row = {"id": "\udc00", "context": "\ud83d😀x", "question": "\ud800?", "answer": "\ud83d"}
    assert read(tmp_path, json.dumps(row)) == [
        ("\ufffd", "\ufffd?", "\ufffd😀x", (GoldAnswer("\ufffd"),))
    ]
    assert "U+FFFD: 1 " in caplog.text
