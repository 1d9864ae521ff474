"""Every layout of several spans gives the same question."""

import json

import pytest

from mrc_base.errors import UserError
from preprocess.reading.answers import located
from preprocess.reading.fields import UNNAMED
from preprocess.spans.files import read_with_parts
from tests.unit.preprocess.files.test_annotations import exports
from tests.unit.preprocess.samples import lines, saved, table, warnings_in

TEXT = "Boats leave at six and at half past nine ."
RANGES = [(15, 18), (26, 40)]
PARTS = [{"text": TEXT[start:end], "answer_start": start} for start, end in RANGES]
ROW = {"context": TEXT, "question": "When?"}
NUMBERED = {**ROW, "Answer": "six", "Answer 2": "", "Answer 3": "half past nine"}
WORDS = {"id": "1", "question": ["When?"], "context": TEXT.split(), "label": list("OOOBOOBIIO")}


def nested(*qas):
    return json.dumps({"data": [{"title": "t", "paragraphs": [{"context": TEXT, "qas": qas}]}]})


def asked(id_, answers, question="When?"):
    return {"id": id_, "question": question, "answers": answers, "is_impossible": not answers}


LAYOUTS = {
    "MultiSpanQA": json.dumps({"version": 1.0, "data": [{**WORDS, "type": "NUM", "num_span": 2}]}),
    "Quoref, and CUAD's test file": nested(asked("1", PARTS)),
    "CUAD's training file": nested(*(asked(f"1_{n}", [x]) for n, x in enumerate(PARTS))),
    "the hub's rows": lines({**ROW, "answers": {x: [p[x] for p in PARTS] for x in PARTS[0]}}),
    "a list in a cell": table({**ROW, "answers": [part["text"] for part in PARTS]}),
    "a row for each part": table(*({**ROW, "answer": part["text"]} for part in PARTS)),
    "numbered rows": table(*({"id": n, **ROW, "answer": x["text"]} for n, x in enumerate(PARTS))),
    "a column for each part": table(NUMBERED),
    "a key for each part": lines(NUMBERED),
    **exports(TEXT, RANGES),
}


def read(folder, content):
    return read_with_parts([saved(folder, content)], None, UNNAMED, False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_one_question_with_all_its_parts(tmp_path, layout):
    [question] = read(tmp_path, LAYOUTS[layout])
    assert (question.text, question.context) == ("When?", TEXT)
    assert [located(answer, TEXT)[:2] for answer in question.answers] == RANGES


def test_only_copies_with_different_answers_are_joined(tmp_path, caplog):
    same = [asked(id_, PARTS[:1], "First?") for id_ in "ab"]
    several = [asked("c", PARTS, "All?"), asked("d", PARTS[:1], "All?"), asked("e", [], "All?")]
    apart = [asked("f", PARTS[:1]), asked("g", PARTS[1:])]
    questions = read(tmp_path, nested(*same, *several, *apart))
    assert {x.id: len(x.answers) for x in questions} == dict(zip("abcef", [1, 1, 2, 0, 2]))
    [warning] = warnings_in(caplog)
    assert "are joined to it: 2" in warning and "qas[3]" in warning


def test_words_without_a_span_have_no_answer_and_without_tags_no_label(tmp_path):
    untagged = {key: WORDS[key] for key in ("question", "context")}
    questions = read(tmp_path, lines({**WORDS, "label": ["O"] * 10}, untagged))
    assert [question.answers for question in questions] == [(), None]


@pytest.mark.parametrize(
    ("tags", "cause"),
    [(["O", "B"], "10 words in its passage, and 2 tags"), ([0] * 10, "tags B, I and O")],
)
def test_wrong_tags_are_refused_with_their_record(tmp_path, tags, cause):
    with pytest.raises(UserError, match=rf"data\[0\] \(id '1'\): .*{cause}"):
        read(tmp_path, json.dumps({"data": [{**WORDS, "label": tags}]}))


def test_numbered_options_beside_the_answer_are_no_parts_of_it(tmp_path):
    [question] = read(
        tmp_path, table({**ROW, "answer": "six", "answer1": "six", "answer2": "nine"})
    )
    assert [each.text for each in question.answers] == ["six"]
