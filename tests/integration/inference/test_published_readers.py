"""Readers from the hub, with no flag, on passages whose answers are easily spoilt."""

from pathlib import Path

import mrc
from preprocess.layouts import read_questions
from tests.unit.tokenizations.published import ROBERTA

FAULTS = Path(__file__).with_name("faults")


def assert_exact(reader, *names):
    questions = [each for name in names for each in read_questions([FAULTS / name])]
    found = reader.answer_batch((each.text, each.context) for each in questions)
    assert [best.text for [best] in found] == [each.answers[0].text for each in questions]
    for question, [best] in zip(questions, found):
        assert question.context[best.start : best.end] == best.text


def test_distilbert_keeps_minus_signs():
    reader = mrc.Reader.load("distilbert/distilbert-base-cased-distilled-squad")
    assert_exact(reader, "minus_sign.jsonl")


def test_roberta_drops_stray_punctuation_ignores_line_breaks_and_abstains():
    reader = mrc.Reader.load(ROBERTA)
    assert_exact(reader, "bpe_punctuation.jsonl", "line_breaks.jsonl")
    assert reader.answer("Who painted the chapel?", "The lamp is cheap.")[0].kind == "no_answer"
