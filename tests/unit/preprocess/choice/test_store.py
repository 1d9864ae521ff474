"""The windows of multiple choice, and the batches that keep a question's together."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.choice.examples import ChoiceQuestion
from preprocess.choice.files import Columns
from preprocess.choice.store import build_store, load_store
from preprocess.windows.batches import BatchPlan, BatchSizes, FewShapes, filled, micro_batches
from preprocess.windows.cache import DataSource
from preprocess.windows.shape import WindowShape
from tests.unit.preprocess.samples import lines, saved
from tests.unit.preprocess.toy import tokenizer

SHAPE = WindowShape(16, max_query_length=8, window_overlap=2)
LETTERS = "abcdefghijklmnopqrstuvwxyz"
sizes = st.lists(st.tuples(st.integers(1, 26), st.integers(2, 5)), min_size=1, max_size=12)


def ask(words, options):
    """Each word is one token, and no two are alike. The last option is right."""
    listed = [" ".join(str(n) * (1 + n % 2)) for n in range(options)]
    return ChoiceQuestion("q", "?", " ".join(LETTERS[:words]), listed, listed[-1])


def store_of(*questions):
    return build_store(questions, tokenizer(), SHAPE)


def segments(store):
    """The two texts of each window."""
    batch = store.batch(np.arange(len(store)), SHAPE.max_seq_length)
    texts = (" ".join(tokenizer().vocabulary[n] for n in row) for row in batch["input_ids"])
    return [tuple(text[len("[CLS] ") :].split(" [SEP]")[:2]) for text in texts]


@settings(max_examples=30)
@given(sizes)
def test_every_option_is_read_with_the_same_parts_which_cover_the_passage(sizes):
    questions = [ask(*each) for each in sizes]
    store = store_of(*questions)
    texts, labels = segments(store), store.arrays["label_ids"]
    for index, question in enumerate(questions):
        parts = []
        for place, option in enumerate(question.options):
            own = np.flatnonzero((store.example_index == index) & (store.option_index == place))
            assert {texts[n][1] for n in own} == {f" ? {option}"}
            assert set(labels[own]) == {option == question.label}
            parts.append([texts[n][0] for n in own])
        assert all(each == parts[0] for each in parts)
        assert all(part in question.context for part in parts[0])
        assert set(" ".join(parts[0]).split()) == set(question.context.split())


def test_without_a_passage_the_question_comes_first():
    store = store_of(ChoiceQuestion("q", "a ?", "", ["b", "c"]))
    assert segments(store) == [("a ?", " b"), ("a ?", " c")]
    assert list(store.arrays["label_ids"]) == [-1, -1]


def test_a_long_question_is_cut_before_its_option_and_counted():
    store = store_of(ChoiceQuestion("q", " ".join(LETTERS), "0", ["1", "2"]))
    assert [second for _, second in segments(store)] == [" a b c d e 1", " a b c d e 2"]
    assert store.report["truncated_questions_ids"] == ["q"]


@settings(max_examples=30)
@given(sizes, st.integers(1, 6), st.integers(1, 4), st.integers(1, 3))
def test_an_epochs_micro_batches_hold_each_question_once_and_whole(sizes, batch, size, ranks):
    store = store_of(*(ask(*each) for each in sizes))
    plan = BatchPlan(store, 1, BatchSizes(batch), 1, None)
    shapes = FewShapes(store, 16, batch, size, ranks)
    plain, compiled = [], []
    for windows in map(plan.batch, range(plan.steps)):
        assert store.loss_counts(windows) == [len(set(store.example_index[windows]))] <= [batch]
        plain += micro_batches(windows, store.lengths, size, store.item_sizes(windows))
        parts, shape = shapes.cut(windows)
        compiled += [windows[part] for part in parts]
        for part in parts:
            padded = filled(windows[part], shape.windows)
            assert len(padded) == shape.windows and store.lengths[padded].sum() <= shape.tokens
            questions = store.batch(padded, shape.length)["question_index"]
            assert list(questions >= 0) == [n < len(part) for n in range(shape.windows)]
    for parts in (plain, compiled):
        assert sorted(np.concatenate(parts)) == list(range(len(store)))
        assert sum(len(set(store.example_index[part])) for part in parts) == len(sizes)


def load(folder, *rows, training=True):
    path = saved(folder, lines(*({"question": "?", "options": ["x", "y"], **x} for x in rows)))
    return load_store(DataSource([path], training), tokenizer(), SHAPE, Columns())


def test_training_drops_and_counts_questions_without_an_answer(tmp_path):
    store = load(tmp_path, {"id": "kept", "answer": "y"}, {"id": "gone"})
    assert store.ids() == ["kept", "kept"] and store.report["dropped_ids"] == ["gone"]
    with pytest.raises(UserError, match=r"line 2 \(id gone\): has no answer"):
        store.faults.refuse("question")
    with pytest.raises(UserError, match="no question has an answer"):
        load(tmp_path, {})


def test_only_training_limits_the_windows_of_a_question(tmp_path):
    row = {"context": "a " * 3000, "answer": "y"}
    assert len(load(tmp_path, row, training=False)) > 512
    with pytest.raises(UserError, match=r"line 1: .* the limit for training is 512"):
        load(tmp_path, row)
