"""The tags of a question's windows decode to its answers, however the passage is cut."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluate.spans.tagging import words_of_questions
from preprocess.reading.fields import UNNAMED
from preprocess.spans.store import TAGS, build_spans, load_spans
from preprocess.windows.cache import DataSource
from preprocess.windows.shape import WindowShape
from tests.unit.preprocess.toy import SHAPE, ask, tokenizer, write_squad
from tests.unit.tokenizations.toy import hard_text

WORDS = ["the", "playing", "Café", "cafe\u0301", "1820", "台", "😀", "[", "abcdefghijklmnopq"]


def decoded(store, labels=TAGS):
    """Each question's spans, from a model that gives the store's own tags."""
    windows = np.arange(len(store))
    tags = store.batch(windows, int(store.lengths.max()))["label_ids"]
    assert store.loss_counts(windows) == [np.count_nonzero(tags >= 0)]
    logits = 1.0 * (tags[..., None] == [TAGS.index(label) for label in labels])
    return [[x[:2] for x in own.spans(0)] for own in words_of_questions(store, logits, labels)]


def tagged_questions(words, chance):
    """Ask twice of one passage. Each answer is a run of words, and may touch the next."""
    context, edges = "", []
    for word in words:
        context += chance.choice([" ", "  ", "\n"])
        edges.append((len(context), len(context) + len(word)))
        context += word
    questions, places = [], []
    for id_ in "12":
        cuts = sorted({chance.randint(0, len(words)) for _ in range(6)})
        runs = [run for run in zip(cuts, cuts[1:]) if chance.random() < 0.6]
        places.append([(edges[first][0], edges[end - 1][1]) for first, end in runs])
        answers = [(context[start:end], start) for start, end in reversed(places[-1])]
        questions.append(ask(context, *answers, id=id_))
    return questions, places


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(WORDS), max_size=20),
    st.randoms(use_true_random=True),
    st.sampled_from([SHAPE, WindowShape(12, 99, 2), *(WindowShape(12, 1, 2, n) for n in (0, 5))]),
    st.permutations(TAGS),
)
def test_tags_decode_to_the_answers_across_windows(words, chance, shape, labels):
    questions, places = tagged_questions(words, chance)
    assert decoded(build_spans(questions, tokenizer(), shape), labels) == places


@settings(max_examples=40)
@given(hard_text)
def test_the_words_of_any_text_are_in_order_and_apart(text):
    ranges = build_spans([ask(text)], tokenizer(), SHAPE).arrays["word_ranges"]
    ranges = ranges[ranges[:, 1] > 0]
    assert (np.diff([0, *ranges.ravel(), len(text)]) >= 0).all()


@pytest.mark.parametrize("training", [True, False])
def test_faults_are_counted_and_a_question_that_lacks_a_part_is_not_learned(tmp_path, training):
    questions = [
        ask("the cafe, the play", ("cafe", 5), ("play", 14), id="repaired"),
        ask("the cafe", ("cafe", 4), ("play", 0), id="answer_not_found"),
        ask("playing", ("play", 0), id="widened"),
        ask("the cafe .", ("cafe", 4), ("the cafe", 0), id="overlapping"),
    ]
    source = DataSource([write_squad(tmp_path / "q.json", *questions)], training)
    for _ in ("built", "from the cache"):
        store = load_spans(source, tokenizer(), SHAPE, UNNAMED, False)
        assert all(store.report[f"{each.id}_ids"] == [each.id] for each in questions)
        assert store.report["dropped_ids"] == ["answer_not_found"] * training
        assert ("answer_not_found" in store.ids()) != training
    if not training:
        assert decoded(store) == [[(4, 8), (14, 18)], [(4, 8)], [(0, 7)], [(0, 8)]]


def test_an_epoch_can_leave_out_windows_without_a_span():
    context = "a " * 30 + "b " + "a " * 30 + "c"
    store = build_spans([ask(context, ("b", 60), ("c", 122))], tokenizer(), SHAPE)
    tags = store.batch(np.arange(len(store)), 16)["label_ids"]
    store.negative_windows = 0
    assert sorted(store.order(1, 0)) == np.flatnonzero((tags > 0).any(axis=1)).tolist()
    assert 1 < store.epoch_size < len(store)
