"""--task qa stops on answers that are parts of one answer or name options, and on no others."""

import pytest

from mrc.registry import load_task
from mrc.settings import Settings
from mrc_base.errors import UserError
from preprocess.spans.files import joined_copies
from tests.unit.preprocess.toy import ask

TEXT = "It is signed by the firm Alden and by Barlow, and Alden pays."
SINGLE = ask(TEXT, ("Alden", 25))
PARTS = ask(TEXT, ("Alden", 25), ("Barlow", 38))
ALTERNATIVES = ask(TEXT, ("Alden", 25), ("the firm Alden", 16))
REPEATED = ask(TEXT, ("Alden", 25), ("Alden", 50))
ALIASES = ask(TEXT, ("Alden", None), ("Barlow", None), ("Alden Limited", None))


def validate(questions, split="train", **given):
    settings = Settings(task="qa", train_file=("train.json",), **given)
    load_task("qa").validate(split, questions, settings)


def test_parts_stop_training_unless_they_are_said_to_be_alternatives(caplog):
    questions = [PARTS] * 8 + [ALTERNATIVES] * 2 + [SINGLE] * 90  # few have several, as in Quoref
    with pytest.raises(UserError, match=r"train.json: .* 80% .*'Alden' and 'Barlow'.*--task spans"):
        validate(questions)
    validate(questions, labels_as_written=True)
    validate(questions, "dev")
    load_task("squad").warn_of_mismatch("dev", questions, {})
    assert "--task spans finds all" in caplog.text


@pytest.mark.parametrize(
    "questions",
    [
        [PARTS] * 5 + [ALTERNATIVES] * 5,
        [REPEATED] * 10,
        [ALIASES] * 10,
        [PARTS] + [SINGLE] * 9,
        [PARTS] * 3 + [SINGLE] * 297,
    ],
)
def test_other_files_go_on(questions, caplog):
    validate(questions)
    load_task("qa").warn_of_mismatch("train", questions, {})
    assert not caplog.text


def test_parts_on_rows_of_their_own_stop_training_too():
    rows = [
        PARTS._replace(id=f"{n}{gold.text}", text=f"Who came on day {n}?", answers=(gold,))
        for n in range(5)
        for gold in PARTS.answers
    ]
    with pytest.raises(UserError, match="--task spans"):
        validate(rows)
    validate(rows + [SINGLE._replace(id=str(n), text=f"Who pays bill {n}?") for n in range(300)])


def test_a_row_of_several_parts_is_joined_with_one_that_adds_another():
    first, *others = PARTS.answers
    rows = [PARTS._replace(answers=(first, *others[:-1])), PARTS._replace(id="later")]
    assert list(joined_copies(rows)) == [(PARTS, rows[1:])]
    assert not list(joined_copies([PARTS, PARTS]))


@pytest.mark.parametrize("marks", ["ABCD", "abcd", "0123", ["(A)", "(B)"], ["A.", "B."]])
def test_answers_that_name_options_stop_training(marks):
    questions = [ask("A fox ate 2 plums.", (mark, None)) for mark in marks] * 10
    with pytest.raises(UserError, match=r"train.json: .*not in their passage.*--task choice"):
        validate(questions)
    validate(questions, labels_as_written=True)


def test_grades_and_counts_that_stand_in_their_passages_go_on(caplog):
    grades = [ask(f"Its grade was {mark} last year.", (mark, None)) for mark in "ABCD123"]
    validate(grades * 3 + [ask("It had no grade.", ("B", None))])
    validate([ask(TEXT, ("B", None))] * 5 + [SINGLE] * 5)
    assert not caplog.text
