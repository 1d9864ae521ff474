import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc.tasks.sample_model import write_small_model
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from preprocess.reading import negatives
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.store import build_store
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

TOPICS = ["ships sail from the harbour and past the pier", "cows graze on the farm by the barn"]
TOPICS += ["monks pray at the abbey near the gate"]
QUESTIONS = [
    Question(str(n), f"when {n}", f"{TOPICS[n % 3]} in {year}", (GoldAnswer(str(year)),))
    for n, year in enumerate([1900, 1901, 1900, *range(1903, 1930)])
]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_small_model(folder, [f"{each.text} {each.context}" for each in QUESTIONS])
    return Tokenizer(find_model(str(folder), weights=False).tokenizer)


def store_of(tokenizer, questions=QUESTIONS, length=32):
    shape = WindowShape(length, 4, 4)
    return build_store(questions, tokenizer, shape, training=True, unanswerable=True)


def test_a_negative_is_its_question_on_a_like_passage_without_the_answer(tokenizer):
    plain = store_of(tokenizer)
    store = negatives.for_training(plain, 1)
    own = plain.batch(np.arange(len(plain)), 32)["input_ids"].tolist()
    added = np.arange(len(plain), len(store.lengths))
    batch = store.batch(added, 32)
    assert len(added) == 8 * len(QUESTIONS)
    assert not batch["start_positions"].any() and not batch["end_positions"].any()
    for index, ids in zip(store.example_index[added], batch["input_ids"].tolist()):
        other = [each[4:] for each in own].index(ids[4:])
        assert ids[:4] == own[index][:4] and other % 3 == index % 3
        assert QUESTIONS[index].answers[0].text not in QUESTIONS[other].context


@given(seed=st.integers(0, 2**32 - 1), epoch=st.integers(0, 9), length=st.integers(9, 20))
def test_an_epoch_has_every_window_and_a_fresh_draw(tokenizer, seed, epoch, length):
    plain = store_of(tokenizer, length=length)
    store = negatives.for_training(plain, 0.5)
    order, later = store.order(seed, epoch), store.order(seed, epoch + 1)
    assert order.tolist() == negatives.for_training(plain, 0.5).order(seed, epoch).tolist()
    assert sorted(order)[: len(plain)] == list(range(len(plain))) and set(order) != set(later)
    assert len(set(store.example_index[order[order >= len(plain)]])) == 15
    assert len(order) == store.epoch_size == len(plain) + 15 and store.lengths.max() <= length


def test_dev_gets_negatives_to_fit_the_threshold_on(tokenizer):
    store = negatives.for_calibration(store_of(tokenizer), 0.2, tokenizer)
    assert [each.kind for each in store.examples] == ["span"] * 30 + ["no_answer"] * 6


def test_one_passage_is_too_few(tokenizer):
    with pytest.raises(UserError, match="other passages"):
        negatives.for_training(store_of(tokenizer, QUESTIONS[:1]), 0.5)


@pytest.mark.parametrize("spelling", ["Ha\u0300 Noi", "hà  noi"])
def test_no_negative_holds_its_answer_in_another_spelling(tokenizer, spelling):
    contexts = [f"ships sail from {spelling}", "ships sail to Hà Noi", "ships sail in 1900"]
    golds = [spelling, "ships", "ships"]
    questions = [Question(c, "when", c, (GoldAnswer(g),)) for c, g in zip(contexts, golds)]
    store = negatives.for_training(store_of(tokenizer, questions), 1)
    assert store.example_index[3:].tolist() == [0]  # the third passage alone will do
