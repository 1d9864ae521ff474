"""Answers that were typed into a sheet: no offset, and a keyboard's punctuation."""

import random

import pytest

from evaluate.reading.scorers import SQUAD, score
from preprocess.reading.answers import placements
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from tests.unit.preprocess.samples import FAULTS


def marked(question):
    """The passage with its label in brackets, or None without a label."""
    for start, end, *_ in placements(question):
        return f"{question.context[:start]}[{question.context[start:end]}]{question.context[end:]}"
    return None


def asked(passage, answer, offset=None):
    context = passage.replace("[", "").replace("]", "")
    return Question("q", "?", context, (GoldAnswer(answer, offset),))


def test_an_answer_is_the_whole_word():
    questions = read_questions([FAULTS / "answer_inside_word.csv"])
    assert list(map(marked, questions)) == [
        "The depot opened in 2012 and now runs [12] buses.",
        "Someone phoned the lodge, and the porter said that [one] room was free.",
        "Parking costs 150 euros a year, and a locker costs [15] euros.",
    ]
    assert not any(next(placements(question)).ambiguous for question in questions)


def test_typed_punctuation_is_repaired_and_scored():
    questions = read_questions([FAULTS / "typed_punctuation.csv"])
    places = [next(placements(question)) for question in questions]
    labels = {q.id: q.context[x.start : x.end] for q, x in zip(questions, places)}
    assert list(labels.values()) == ["O’Dowd’s Bakery", "1914\u20131918", "the north pier"]
    assert all("punctuation" in place.repair for place in places)
    assert score(questions, labels, SQUAD)["em"] == 100


def test_an_answer_with_an_offset_is_scored_as_written():
    assert score([asked("O’Dowd", "O'Dowd", 0)], {"q": "O’Dowd"}, SQUAD)["em"] == 0


@pytest.mark.parametrize(
    ("passage", "answer"),
    [
        ("1,500 or 2.500 or [500].", "500"),
        ("15.5 or [15], then 15", "15"),
        ("twenty-one or [one]", "one"),
        ("5km or [5] miles", "5"),
        ("The Banker left the [bank].", "Bank"),
        ("Москва, а не москвич: [моск]", "моск"),
        ("कमला और [कमल]", "कमल"),
        ("2012年有[12]辆", "12"),
        # No whole word is there.
        ("It is [5]km.", "5"),
        ("In [1914]-1918", "1914"),
        ("[Einstein]s Theorie", "Einstein"),
        ("[北京]大学在北京", "北京"),
        ("수도는 [서울]입니다", "서울"),
        ("ไป[กรุงเทพ]กัน", "กรุงเทพ"),
        ("建于20[12]年", "12"),
        # The punctuation differs.
        ("He said [“go”] twice.", '"go"'),
        ("He said [go] twice.", "“Go!”"),
        ("From [1914\u20131918].", "1914 - 1918"),
        ("It was [\u221218] degrees.", "-18"),
        ("[it's] here", "It’s"),
        ("在[北京（中国）]。", "北京(中国)"),
        ("在[北京]住", "北京。"),
        ("[l’e\u0301te\u0301] dernier", "l'été"),
    ],
)
def test_where_an_answer_without_an_offset_is(passage, answer):
    assert marked(asked(passage, answer)) == passage


@pytest.mark.parametrize(
    ("passage", "answer"),
    [
        ("In 2012.", "12"),
        ("It costs 150.", "15"),
        ("It costs 1,500.", "500"),
        ("Someone came.", "one"),
        ("It is important.", "Port"),
        ("It was 18 degrees.", "-18"),
        ("It grew by 12 points.", "12%"),
        ("No marks", "?!"),
    ],
)
def test_what_only_looks_like_the_answer_is_no_label(passage, answer):
    assert marked(asked(passage, answer)) is None


@pytest.mark.parametrize(
    ("passage", "offset"), [("In 20[12], 12 ran.", 5), ("In 2012, [12] ran.", 6), ("20[12]", 0)]
)
def test_a_right_offset_stands_and_a_wrong_one_prefers_a_whole_word(passage, offset):
    assert marked(asked(passage, "12", offset)) == passage


def test_any_word_is_found_where_it_first_stands_alone():
    chance = random.Random(0)
    for _ in range(300):
        letters = chance.choice(["ab", "12", "éя"])
        words = ["".join(chance.choices(letters, k=chance.randint(1, 4))) for _ in range(8)]
        answer = chance.choice(words)
        question = asked(" ".join(words), answer)
        assert next(placements(question)).ambiguous == (words.count(answer) > 1)
        words[words.index(answer)] = f"[{answer}]"
        assert marked(question) == " ".join(words)
