"""Every layout gives the same questions, and what cannot be read names its cause."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.choice.answers import Answered, right_options
from preprocess.choice.files import named_columns, read_choices
from preprocess.choice.options import Option
from tests.unit.preprocess.samples import lines, saved, table, warnings_in

SAID = ["M: Tea?", "W: No, milk."]
PASSAGE = "\n".join(SAID)
EXPECTED = [
    (PASSAGE, "What is offered?", ["tea", "milk", "rum"], "tea"),
    (PASSAGE, "Does she accept?", ["yes", "no"], "no"),
]
_, ASKED, OPTIONS, RIGHT = map(list, zip(*EXPECTED))
NESTED = [{"question": q, "choice": o, "answer": a} for _, q, o, a in EXPECTED]


def rows(options, answers, answer="answer", context=("context", PASSAGE)):
    """`options` makes the fields that hold a question's options."""
    return [
        {context[0]: context[1], "question": text, **options(listed), answer: right}
        for text, listed, right in zip(ASKED, OPTIONS, answers)
    ]


def listed(options):
    return {"options": options}


def columns(*names):
    return lambda options: dict(zip(names, options))


def labelled(options):
    return [{"label": "xyz"[n], "text": text} for n, text in enumerate(options)]


def read(folder, content, *text_columns, label=None):
    return read_choices([saved(folder, content)], named_columns(text_columns, label))


def contents(questions):
    return [(x.context, x.text, x.options, x.label) for x in questions]


LAYOUTS = {
    "C3 and DREAM": json.dumps([[SAID, NESTED, "7-1"]], indent=2),
    "C3, a line for each passage": lines([SAID, NESTED, "7-1"]),
    "C3 on the hub": lines(
        {"documents": SAID, "questions": {"question": ASKED, "choice": OPTIONS, "answer": RIGHT}}
    ),
    "a text with questions that have texts": lines(
        {
            "text": PASSAGE,
            "questions": [{"text": q, "options": o, "answer": a} for _, q, o, a in EXPECTED],
        }
    ),
    "a text with a question that has a text": lines(
        *(
            {"text": c, "question": {"text": q, "options": o}, "answer": a}
            for c, q, o, a in EXPECTED
        )
    ),
    "RACE": json.dumps(
        {"answers": ["A", "B"], "options": OPTIONS, "questions": ASKED, "article": PASSAGE}
    ),
    "RACE on the hub": lines(*rows(listed, "AB", context=("article", PASSAGE))),
    "DREAM from pandas": table(
        *rows(lambda x: {"choice": str(x).replace(",", "")}, RIGHT, context=("dialogue", str(SAID)))
    ),
    "ARC": lines(
        *(
            {"context": c, "question": {"stem": q, "choices": labelled(o)}, "answerKey": key}
            for (c, q, o, _), key in zip(EXPECTED, "xy")
        )
    ),
    "ARC on the hub": lines(
        *rows(lambda x: {"choices": {"text": x, "label": list("123"[: len(x)])}}, "12", "answerKey")
    ),
    "an object of options": lines(*rows(lambda x: {"options": dict(zip("AB-", x))}, "ab")),
    "Cosmos QA": table(*rows(columns("answer0", "answer1", "answer2"), [0, 1], "label")),
    "a spreadsheet": "\ufeff"
    + table(*rows(columns("Option A", "Option B", "Option C"), ["(a)", "\uff22 "], "Correct")),
    "texts in another case": table(*rows(columns(*"ABC"), [" Tea", "NO"])),
    "floats from pandas": table(*rows(listed, [0.0, 1.0], "label")),
    "a column that says how it counts": table(*rows(listed, [1, 2], "answer_from_1")),
    "answers in lists": table(*rows(listed, [["tea"], ["no"]])),
    "Prodigy": lines(
        *(
            {
                **{"context": c, "text": q, "accept": [key], "answer": "accept"},
                "options": [{"id": 7 + n, "text": text} for n, text in enumerate(o)],
            }
            for (c, q, o, _), key in zip(EXPECTED, [7, 8])
        )
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout(tmp_path, caplog, layout):
    assert contents(read(tmp_path, LAYOUTS[layout])) == EXPECTED
    assert warnings_in(caplog) == []


def test_a_passages_id_numbers_its_questions(tmp_path):
    assert [x.id for x in read(tmp_path, LAYOUTS["C3 and DREAM"])] == ["7-1-0", "7-1-1"]


def test_races_answers_are_letters_even_if_its_options_are(tmp_path):
    race = {"answers": ["B"], "options": [list("BCDE")], "questions": ["Which?"], "article": "x"}
    assert read(tmp_path, json.dumps(race))[0].label == "C"


def test_named_columns(tmp_path):
    content = table(*rows(columns("p", "q", "r"), "AB", "key", ("body", PASSAGE)))
    assert contents(read(tmp_path, content, "body", "question", *"pqr", label="key")) == EXPECTED
    without = read(tmp_path, LAYOUTS["Cosmos QA"], "-", "question")
    assert contents(without) == [("", *each[1:]) for each in EXPECTED]


def test_no_other_column_stands_in_for_a_named_one(tmp_path, caplog):
    content = LAYOUTS["Cosmos QA"]
    assert [x.label for x in read(tmp_path, content, label="gold")] == [None, None]
    assert "found no answers" in caplog.text and "['label']" in caplog.text
    for names in [("body", "question"), ("context", "query"), ("context", "question", "x", "y")]:
        with pytest.raises(UserError, match=r"has no '(body|query|x, y)'"):
            read(tmp_path, content, *names)


def test_a_passage_under_an_unknown_name_is_pointed_out(tmp_path, caplog):
    read(tmp_path, table(*rows(listed, "AB", context=("body", PASSAGE))))
    assert "found no passages. If they are in one of ['body']" in caplog.text


def test_a_number_matches_its_option_with_or_without_a_point(tmp_path):
    content = "question,A,B,answer\nq,20,2,20.0\nr,1.0,10.0,10\ns,-1,1,-1.0\nt,1.1,1.10,1.10\n"
    assert [x.label for x in read(tmp_path, content)] == ["20", "10.0", "-1", "1.10"]


@pytest.mark.parametrize("name", ["answer_from_0", "correct_answer", "answer_key"])
def test_a_name_that_means_the_right_option_outranks_label(tmp_path, name):
    content = table(*({"label": 0, **row} for row in rows(listed, [0, 1], name)))
    assert contents(read(tmp_path, content)) == EXPECTED


@pytest.mark.parametrize(
    ("header", "warning"),
    [
        ("A,B,D,answer", "options are read from ['A', 'B'], and not from ['D']"),
        ("answer1,answer2,options,answer", "and not from ['options']"),
        ("A,B,gold,label", "answers are read from 'label', and not from ['gold']"),
    ],
)
def test_a_column_that_is_passed_over_is_pointed_out(tmp_path, caplog, header, warning):
    content = f"passage,question,{header}\np,q,x,y,z,x\n"
    *options, answer = header.split(",")
    read(tmp_path, content, "passage", "question", *options[:2], label=answer)
    assert warnings_in(caplog) == []
    read(tmp_path, content)
    [said] = warnings_in(caplog)
    assert warning in said


@pytest.mark.parametrize(("row", "lacking"), [("p,", "a text"), (",q", "a passage")])
def test_a_blank_cell_is_pointed_out(tmp_path, caplog, row, lacking):
    read(tmp_path, f"passage,question,A,B,answer\np,q,x,y,A\n{row},x,y,B\n")
    [said] = warnings_in(caplog)
    assert f"questions without {lacking}" in said and "line 3" in said


@pytest.mark.parametrize("answer", [None, "", -1, []])
def test_no_answer(tmp_path, answer):
    assert [x.label for x in read(tmp_path, lines(*rows(listed, [answer, "B"])))] == [None, "no"]


def one(options, answer):
    return lines({"question": "Which?", "options": options, "answer": answer})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (one(["x", "y", "z"], 1), "line 1: .*count from 0 or .*count from 1.*answer_from_0 or"),
        (table(*rows(columns("option1", "option2", "option3"), [1, 1])), "line 2: .* from 0 or"),
        (one([2, 0, 1], 0), "the options' texts or indices that count from 0"),
        (one([2, 0, 1], 0.0), "the options' texts or indices that count from 0"),
        (one(["O", "A", "B"], "B"), "the options' texts or letters"),
        (lines(*rows(listed, "AC")), "line 2: the answer 'C' is none .* other answers are letters"),
        (one(["x", "y"], "w"), r"the answer 'w' is none of its options, \['x', 'y'\].$"),
        (one(["x", "y"], ["x", "y"]), "line 1: lists 2 answers"),
        (one(["x", " "], "x"), "has 1 option"),
        (one(list(range(101)), None), "has 101 option"),
        (one("x or y", "x"), "'options' must be a list"),
        (one([["x"], "y"], "y"), "'an option' must be text"),
        (lines({"question": "Which?", "answer": "x"}), "has no 'options'"),
        (
            lines({"article": "x", "questions": ["a", "b"], "options": [["x", "y"]]}),
            "each question",
        ),
        (lines([SAID, [{"question": "Which?"}], "1"]), r"questions\[0\]: has no 'options'"),
        ("name,age\nAda,36\n", "the header row has no 'question'"),
    ],
)
def test_a_refusal(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@given(
    st.lists(st.integers(2, 5).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n - 1)))),
    st.sampled_from([0, 1]),
)
def test_indices_are_read_rightly_or_refused(questions, first):
    answers = [
        Answered([Option(f"o{n}", n) for n in range(count)], str(right + first), "label", "")
        for count, right in questions
    ]
    edges = [right == (count - 1 if first else 0) for count, right in questions]
    if any(edges) or not questions:
        assert right_options(answers) == [f"o{right}" for _, right in questions]
    else:
        with pytest.raises(UserError, match="no question of the file settles it"):
            right_options(answers)


KEYS = st.sampled_from(["question", "questions", "options", "answer", "answers", "text", "label"])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "", "A", "x", "['x', 'y']"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_record_is_read_or_refused_in_words(tmp_path, changes):
    try:
        questions = read(tmp_path, lines({"question": "Which?", "options": ["x", "y"], **changes}))
    except UserError as error:
        assert str(error).startswith(str(tmp_path / "data"))
    else:
        assert all(each.label in (None, *each.options) for each in questions)
