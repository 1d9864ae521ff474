import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.reading.ceiling import ceiling
from evaluate.reading.scorers import CMRC, SQUAD, score
from evaluate.reading.spans import decode
from mrc_base.model_files import find_model
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from preprocess.reading.store import build_store
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

PASSAGE = " ".join("bcdefghijklmnopqrstuvwxyz")
EIGHT_TOKENS = WindowShape(max_seq_length=12, doc_stride=4, max_query_length=1)


def ask(first, tokens, id="q"):
    text = PASSAGE[2 * first : 2 * (first + tokens) - 1]
    return Question(id, "q", PASSAGE, (GoldAnswer(text, 2 * first),) if tokens else ())


def decode_gold_logits(store, **limits):
    logits = [np.zeros((length, 2), np.float32) for length in store.lengths]
    for window, start, end in zip(logits, store.start_positions, store.end_positions):
        window[start, 0] = window[end, 1] = 10
    return decode(store, logits, n_best=1, **limits).answers()


@given(st.lists(st.tuples(st.integers(0, 24), st.integers(0, 3)), min_size=1), st.booleans())
def test_the_ceiling_equals_decoding_gold_logits(tokenizer, labels, unanswerable):
    questions = [ask(*label, id=str(index)) for index, label in enumerate(labels)]
    store = build_store(
        questions, tokenizer, EIGHT_TOKENS, training=False, unanswerable=unanswerable
    )
    limits = {"max_ans_length": 3, "unanswerable": unanswerable}
    scores = score(questions, decode_gold_logits(store, **limits), SQUAD)
    assert ceiling(store, SQUAD, **limits) == {"em": scores["em"], "f1": scores["f1"]}


@pytest.mark.parametrize(
    ("first", "tokens", "max_ans_length", "f1"),
    [
        pytest.param(0, 6, 6, 100, id="whole"),
        pytest.param(0, 6, 2, 50, id="cut by the length limit"),
        pytest.param(4, 6, 6, 80, id="whole in the second window, but starts in the first"),
        pytest.param(0, 9, 50, 0, id="longer than a window"),
    ],
)
def test_answers_out_of_reach_lower_the_ceiling(tokenizer, first, tokens, max_ans_length, f1):
    questions = [ask(first, tokens)]
    store = build_store(questions, tokenizer, EIGHT_TOKENS, training=False, unanswerable=False)
    scores = ceiling(store, SQUAD, max_ans_length=max_ans_length, unanswerable=False)
    assert scores == pytest.approx({"em": 100 * (f1 == 100), "f1": f1})


@given(st.data(), st.integers(1, 4), st.integers(0, 12), st.integers(1, 12))
def test_any_answer_within_the_overlap_is_a_label_and_is_decoded(
    tokenizer, data, question_tokens, overlap, spare
):
    shape = WindowShape(3 + 4 + overlap + spare, max_query_length=4, window_overlap=overlap)
    tokens = data.draw(st.integers(1, overlap + 1))
    asked = [ask(first, tokens, str(first)) for first in range(26 - tokens)]
    questions = [each._replace(text="q " * question_tokens) for each in asked]
    store = build_store(questions, tokenizer, shape, training=True, unanswerable=False)
    limits = {"max_ans_length": 25, "unanswerable": False}
    assert store.report["longer_than_window"] == 0
    assert decode_gold_logits(store, **limits) == {x.id: x.answers[0].text for x in questions}
    assert ceiling(store, SQUAD, **limits)["em"] == 100


def test_questions_dropped_from_training_count_against_the_ceiling(tokenizer):
    absent = Question("absent", "q", PASSAGE, (GoldAnswer("fox", 0),))
    questions = [absent, ask(20, 2), Question("unlabelled", "q", PASSAGE, None)]
    store = build_store(questions, tokenizer, EIGHT_TOKENS, training=True, unanswerable=False)
    assert ceiling(store, SQUAD, max_ans_length=50, unanswerable=False) == {"em": 50, "f1": 50}


@pytest.mark.parametrize("name", ["train_part.json", "dev_part.json"])
def test_gold_logits_decode_to_the_drcd_answers_in_their_own_script(public_data, name):
    vocab = find_model("google-bert/bert-base-chinese", weights=False).vocab
    tokenizer = Tokenizer(vocab, do_lower_case=True, to_simplified=True)
    questions = read_questions([public_data / "drcd" / name])
    shape = WindowShape(512, 128, 64)
    store = build_store(questions, tokenizer, shape, training=False, unanswerable=False)
    limits = {"max_ans_length": 50, "unanswerable": False}
    answers = decode_gold_logits(store, **limits)
    em = score(questions, answers, CMRC)["em"]
    assert em >= 99.9
    assert all(answers[each.id] in each.context for each in questions)
    assert ceiling(store, CMRC, **limits)["em"] == em
