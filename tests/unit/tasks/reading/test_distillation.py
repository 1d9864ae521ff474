"""A teacher's spans on a student's windows, across tokenizers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.base import Result
from mrc.tasks.reading.distillation import align
from mrc_base.errors import UserError
from preprocess.reading import negatives
from preprocess.reading.examples import NO, YES, GoldAnswer, Question
from preprocess.reading.store import build_store
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

WORDS = ["ab", "ba", "aab", "b", "bb"]
LONG = WindowShape(40, max_query_length=4, window_overlap=10)


@pytest.fixture(scope="module")
def tokenizers(tmp_path_factory):
    """One of whole words, and one of letters."""
    made = []
    for pieces in (["a", *WORDS], ["a", "b", "##a", "##b"]):
        path = tmp_path_factory.mktemp("vocabulary") / "vocab.txt"
        path.write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]))
        made.append(Tokenizer(path, do_lower_case=True))
    return made


@st.composite
def questions(draw):
    made = []
    for number in range(draw(st.integers(1, 3))):
        words = draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=40))
        first = draw(st.integers(0, len(words) - 1))
        text = " ".join(words[first : first + draw(st.integers(1, 3))])
        span = GoldAnswer(text, sum(len(word) + 1 for word in words[:first]))
        answers = draw(st.sampled_from([(span,), (span,), (), (YES,), (NO,)]))
        made.append(Question(str(number), "a", " ".join(words), answers))
    return made


def windows_of(asked, tokenizer, shape=LONG):
    return build_store(asked, tokenizer, shape, training=True, unanswerable=True, yes_no=True)


def teacher_with(logits_of, tokenizer, task="cjrc", **calibration):
    def read(asked):
        store = windows_of(asked, tokenizer)
        return Result(load_task(task), store, logits_of(store), Settings(), calibration)

    return read


def sure_of_gold(store):
    verdicts = store.arrays["verdicts"]
    is_span = (verdicts == 0)[:, None]
    return {
        "start_logits": 100 * np.eye(40)[store.start_positions] * is_span,
        "end_logits": 100 * np.eye(40)[store.end_positions] * is_span,
        "yes_no_logits": 200 * np.eye(3)[verdicts, 1:],
    }


def at_random(store):
    chance = np.random.RandomState(0)
    sizes = {"start_logits": 40, "end_logits": 40, "yes_no_logits": 2}
    return {name: 3 * chance.randn(len(store), size) for name, size in sizes.items()}


def targets_of(store, teacher, task="cjrc", temperature=1.0):
    targets = load_task(task).teacher_targets(store)
    targets.add(store.examples, teacher(store.examples), temperature)
    return targets.batch(np.arange(len(store)), store.shape.max_seq_length)


@given(questions(), st.booleans(), st.integers(1, 12), st.sampled_from([1.0, 2.0]))
def test_a_teacher_that_is_sure_of_gold_gives_the_labels(
    tokenizers, asked, swapped, stride, temperature
):
    ours, theirs = tokenizers[:: -1 if swapped else 1]
    store = windows_of(asked, ours, WindowShape(16, stride, 4))
    targets = targets_of(store, teacher_with(sure_of_gold, theirs), temperature=temperature)
    verdicts = store.arrays["verdicts"]
    for edge, positions in enumerate([store.start_positions, store.end_positions]):
        labels = np.where(verdicts > 0, verdicts - 1, positions + 2)
        np.testing.assert_allclose(targets[:, edge], np.eye(18)[labels], atol=1e-6)


@given(questions(), st.booleans(), st.sampled_from(["cjrc", "squad2"]))
def test_every_window_gets_a_distribution_over_its_own_passage(tokenizers, asked, swapped, task):
    ours, theirs = tokenizers[:: -1 if swapped else 1]
    store = windows_of(asked, ours, WindowShape(16, 5, 4))
    targets = targets_of(store, teacher_with(at_random, theirs), task)
    np.testing.assert_allclose(targets.sum(axis=2), 1, atol=1e-5)
    assert targets.min() >= 0
    for target, begin, end in zip(targets[:, :, -16:], store.passage_begin, store.passage_end):
        assert not target[:, 1:begin].any() and not target[:, end:].any()


tokens = st.sets(st.integers(0, 40)).map(sorted).map(lambda x: np.array(x[: len(x) // 2 * 2], int))


@given(tokens, tokens)
def test_the_mapping_conserves_probability(theirs, ours):
    theirs, ours = theirs.reshape(-1, 2), ours.reshape(-1, 2)
    chances = np.random.RandomState(0).dirichlet(np.ones(3 + len(theirs)), 2).T
    moved = align(chances, theirs, ours)
    assert moved.shape == (3 + len(ours), 2)
    np.testing.assert_allclose(moved.sum(axis=0), 1)
    np.testing.assert_allclose(align(chances, theirs, theirs), chances)
    if len(ours):
        np.testing.assert_array_equal(moved[:3], chances[:3])


ASKED = [
    Question("span", "a", "ab ba b", (GoldAnswer("ba", 3),)),
    Question("none", "a", "bb b", ()),
    Question("yes", "a", "b b", (YES,)),
]


def test_labels_that_the_teacher_cannot_give_and_negatives_are_not_taught(tokenizers):
    store = negatives.for_training(windows_of(ASKED, tokenizers[0]), 1.0)
    targets = targets_of(store, teacher_with(at_random, tokenizers[1], "squad"))
    assert targets.any(axis=(1, 2)).tolist() == [True, False, False, False, False]


def test_the_teachers_threshold_and_temperature_count(tokenizers):
    store = windows_of(ASKED[:1], tokenizers[0])

    def odds_of_declining(**calibration):
        teacher = teacher_with(at_random, tokenizers[1], **calibration)
        chance = targets_of(store, teacher, "squad2")[0, :, 0].max()
        return chance / (1 - chance)

    assert odds_of_declining(no_answer_threshold=2) == pytest.approx(
        odds_of_declining() / np.e, 1e-3
    )
    assert odds_of_declining(temperature=1e6) == pytest.approx(1 / 5, 1e-3)


def test_a_diverged_teacher_is_refused(tokenizers):
    def diverged(store):
        return {name: rows * np.nan for name, rows in at_random(store).items()}

    with pytest.raises(UserError, match="NaN"):
        targets_of(windows_of(ASKED, tokenizers[0]), teacher_with(diverged, tokenizers[1]))
