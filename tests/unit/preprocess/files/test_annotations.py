"""The exports of annotation tools give the same spans, for reading and for NER."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.classify.files import Columns, read_texts
from preprocess.ner.files import read_sentences
from preprocess.reading.answers import placements
from preprocess.reading.files import read_questions
from tests.unit.preprocess.samples import FAULTS, lines, saved, table, warnings_in

TEXT = "Boats leave at six; the last one is back at six in the evening."
SIGNED = {"annotator": 1, "annotation_id": 3}


def studio(text, start, end):
    return {"start": start, "end": end, "text": text[start:end], "labels": ["T"]}


def task(data, *annotations):
    guess = {"result": [{"from_name": "guess", "value": studio(TEXT, 0, 5)}]}
    return {"id": 1, "data": data, "annotations": list(annotations), "predictions": [guess]}


def annotation(*values, **more):
    results = [{"from_name": "mine", "value": value} for value in values]
    return {"result": [*results, {"type": "relation", "from_id": "a"}], **more}


def prodigy(data, spans, answer="accept"):
    tokens = [{"text": "Boats", "start": 0, "end": 5, "id": 0}]
    return {**data, "tokens": tokens, "spans": spans, "answer": answer, "_view_id": "ner_manual"}


def exports(text, ranges):
    """Each tool's file for one question on one text."""
    data = {"id": 1, "text": text, "question": "When?"}
    quoted = [studio(text, *each) for each in ranges]
    offsets = [{"label": "T", "start_offset": a, "end_offset": b} for a, b in ranges]
    flat = {**data, **({"mine": quoted} if quoted else {}), **SIGNED}
    return {
        "Label Studio's JSON": json.dumps([task(data, annotation(*quoted))]),
        "Label Studio's JSON-MIN": json.dumps([flat]),
        "Label Studio's CSV": table(flat) + ",,\r\n\r\n",
        "doccano": lines({**data, "label": [[a, b, "T"] for a, b in ranges]}),
        "doccano with relations": lines({**data, "entities": offsets, "relations": []}),
        "Prodigy": lines(prodigy(data, [{"start": a, "end": b, "label": "T"} for a, b in ranges])),
    }


def found_in(path):
    [question], [sentence] = read_questions([path]), read_sentences([path])
    assert question.id == sentence.id == "1"
    places = [next(placements(question._replace(answers=(x,))))[:2] for x in question.answers]
    assert places == [entity[:2] for entity in sentence.entities]
    return places


@pytest.mark.parametrize("tool", exports(TEXT, []))
@pytest.mark.parametrize("ranges", [[(44, 47)], [(0, 5), (44, 47)], []])
def test_every_export_gives_the_marked_ranges(tmp_path, caplog, tool, ranges):
    assert found_in(saved(tmp_path, exports(TEXT, ranges)[tool])) == ranges
    # Nothing in doccano's records tells that their spans answer the question, so that is said.
    said = ["no 'answers' field" in warning for warning in warnings_in(caplog)]
    assert said == ([True] if tool.startswith("doccano") else [])


@settings(max_examples=15)
@given(st.text('a ,"\n長', max_size=8), st.text("b😀", max_size=3))
def test_any_text_round_a_span(tmp_path, before, after):
    for content in exports(f"x{before}six{after}", [(len(before) + 1, len(before) + 4)]).values():
        assert found_in(saved(tmp_path, content)) == [(len(before) + 1, len(before) + 4)]


@pytest.mark.parametrize("name", ["labelstudio_min.json", "labelstudio_full.json"])
def test_the_marked_answer_needs_no_repair(name):
    [question] = read_questions([FAULTS / name])
    assert next(placements(question)) == (44, 47, "", False)


@pytest.mark.parametrize("name", ["doccano_ner_entities.jsonl", "labelstudio_ner_min.json"])
def test_both_entities_are_found(name):
    [sentence] = read_sentences([FAULTS / name])
    assert (sentence.entities, sentence.repair) == (((0, 4, "ORG"), (16, 26, "LOC")), "")


@pytest.mark.parametrize("span", [[3, 6, "T"], [5, 8, "T"], {**studio("", 5, 8), "text": "six"}])
def test_offsets_may_count_characters_or_utf16_units(tmp_path, span):
    record = {"id": 1, "text": "😀😀 six or six", "question": "q", "label": [span]}
    assert found_in(saved(tmp_path, lines(record))) == [(3, 6)]


def test_a_count_that_cannot_be_told_is_reported(tmp_path, caplog):
    path = saved(
        tmp_path, lines({"text": "😀他在青岛住过", "question": "q", "label": [[3, 5, "T"]]})
    )
    assert read_questions([path])[0].answers == (("青岛", 3),)
    assert "may count an emoji as two: 1" in caplog.text
    assert "may count an emoji as two" in read_sentences([path])[0].repair


def test_a_line_break_that_label_studio_spelled_out(tmp_path):
    span = {**studio("", 0, 3), "text": "a\\nb"}
    record = {"id": 1, "text": "a\nb", "question": "q", "label": [span]}
    assert found_in(saved(tmp_path, lines(record))) == [(0, 3)]


@pytest.mark.parametrize(
    "read", [read_questions, read_sentences, lambda paths: read_texts(paths, Columns())]
)
def test_what_was_turned_down_is_left_out_and_counted(tmp_path, caplog, read):
    def data(text):
        return {"text": text, "question": "q"}

    cancelled = annotation(was_cancelled=True)
    content = lines(
        *(prodigy(data(answer), [], answer) for answer in ("accept", "reject", "ignore")),
        task(data("skipped"), cancelled),
        task(data("done"), cancelled, annotation()),
        {**data("flat"), **SIGNED, "was_cancelled": True},
    )
    sources = [example.source[-6:] for example in read([saved(tmp_path, content)])]
    assert sources[0] == "line 1" and sources[1].endswith(("line 5", "data")) and len(sources) == 2
    assert "rejected, ignored or cancelled: 5 (" in caplog.text


def test_a_rejected_span_of_an_accepted_record(tmp_path, caplog):
    spans = [{**studio(TEXT, 0, 5), "answer": "reject"}, studio(TEXT, 44, 47)]
    content = lines(prodigy({"id": 1, "text": TEXT, "question": "q"}, spans))
    assert found_in(saved(tmp_path, content)) == [(44, 47)]
    assert "cancelled: 1 (" in caplog.text


def test_a_task_that_nobody_annotated_has_no_labels(tmp_path):
    data = {"text": TEXT, "question": "q"}
    done = {**data, "id": 2, "answer": [studio(TEXT, 44, 47)], **SIGNED}
    for content in (lines(task(data), done), table({**data, "id": 1}, done)):
        path = saved(tmp_path, content)
        assert [each.answers for each in read_questions([path])] == [None, (("six", 44),)]
        assert [each.entities for each in read_sentences([path])] == [None, ((44, 47, "T"),)]


def test_reject_can_be_the_answer_to_a_question(tmp_path):
    content = lines({"text": "They reject it.", "question": "q", "answer": "reject", "label": 1})
    assert read_questions([saved(tmp_path, content)])[0].answers == (("reject", None),)


@pytest.mark.parametrize("read", [read_questions, read_sentences])
@pytest.mark.parametrize(
    ("spans", "cause"),
    [([[0, 9, "T"]], "do not all fit in 3 characters"), ([[0, 1, "T"], [1]], "each span must be")],
)
def test_bad_spans_are_refused(tmp_path, read, spans, cause):
    with pytest.raises(UserError, match=f"data, line 1.*{cause}"):
        read([saved(tmp_path, lines({"text": "six", "question": "q", "label": spans}))])
