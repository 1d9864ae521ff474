import pytest

from mrc_base.errors import UserError
from tests.unit.preprocess.toy import ask, labelled_ranges, store_of


@pytest.mark.parametrize(
    "context, answers, label, cause",
    [
        ("a b a", [("a", 4)], (4, 5), None),
        ("a b a", [(" b ", 1)], (2, 3), None),
        ("the playing", [("layi", 5)], (4, 11), None),
        ("cafe\u0301 b", [("cafe", 0)], (0, 5), None),
        ("한 한", [("한", 2)], (2, 3), None),
        ("a b c d a", [("a", 6)], (8, 9), "at character 8, not 6"),
        ("a b c d a", [("a", 10**30)], (8, 9), "at character 8"),
        ("b a", [("a", None)], (2, 3), "no offset"),
        ("b a", [("a", -1)], (2, 3), "no offset"),
        ("a b a", [("   a ", 1)], (4, 5), "spaces"),
        ("😀😀😀 a a", [("a", 7)], (4, 5), "UTF-16"),
        ("中文 a  b a", [("a", 7)], (3, 4), "bytes"),
        ("\r\n\r\n\r\na.a", [("a", 5)], (8, 9), "carriage returns"),
        ("\n\n\na a", [("a", 6)], (3, 4), "line breaks"),
        ("b c", [("z", 0), ("c", 2)], (2, 3), "another"),
        ("The b", [("the b", 0), ("b", 4)], (4, 5), "another"),
        ("\u200b b", [("\u200b", 0), ("b", 2)], (2, 3), "another"),
        ("İ The b THE", [("the", 7)], (8, 11), "case"),
        ("a\r\nb c", [("a\nb", 0)], (0, 4), "spacing"),
    ],
)
def test_labels_are_checked_and_repaired(context, answers, label, cause):
    store = store_of(ask(context, *answers))
    assert labelled_ranges(store) == [(0, *label)]
    assert store.report["repaired_ids"] == (["q"] if cause else [])
    assert store.report["ambiguous"] == store.report["dropped"] == 0
    if cause:
        with pytest.raises(UserError, match=f"toy.json, q.*{cause}"):
            store.faults.refuse("question")
    else:
        store.faults.refuse("question")


def test_without_an_offset_the_first_of_several_is_ambiguous():
    store = store_of(ask("b a c a", ("a", None)))
    assert labelled_ranges(store) == [(0, 2, 3)]
    assert store.report["ambiguous_ids"] == ["q"]


@pytest.mark.parametrize(
    "training, unanswerable, dropped",
    [
        (True, False, ["absent", "impossible", "unlabelled"]),
        (True, True, ["absent", "unlabelled"]),
        (False, False, []),
    ],
)
def test_questions_are_dropped_from_training_only(training, unanswerable, dropped):
    questions = [
        ask("a b", ("z", 0), id="absent"),
        ask("a b", ("a b", 0), id="good"),
        ask("a b", id="impossible"),
        ask("a b", id="unlabelled")._replace(answers=None),
    ]
    store = store_of(*questions, training=training, unanswerable=unanswerable)
    kept = [question.id for question in questions if question.id not in dropped]
    assert [store.examples[index].id for index in store.example_index] == kept
    assert store.report["dropped_ids"] == dropped
    assert store.report["answer_not_found_ids"] == ["absent"]
    assert store.answer_lengths.tolist() == [0, 2, 0, 0]
    with pytest.raises(UserError, match=r"absent.*'z' is not in the passage"):
        store.faults.refuse("question")


def test_strict_shows_only_the_first_few():
    store = store_of(*(ask("a b", ("b", 0), id=str(number)) for number in range(8)))
    with pytest.raises(UserError, match=r"(?s)8 question.*and 3 more"):
        store.faults.refuse("question")
