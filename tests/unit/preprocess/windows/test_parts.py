import random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mrc.settings import Settings
from mrc.tasks.splits import source_of
from mrc_base.errors import UserError
from preprocess.reading.examples import Question

# Each passage's number of questions. Its copies differ in case, spacing and Unicode form.
SIZES = st.lists(st.integers(1, 12), min_size=2, max_size=40)
SPELLINGS = ["caf\u00e9 {}", "CAF\u00c9  {}", " cafe\u0301\n{} "]


def questions_on(sizes):
    return [
        Question(f"{passage}/{n}", "?", SPELLINGS[n % 3].format(passage), ())
        for passage, size in enumerate(sizes)
        for n in range(size)
    ]


def cut(questions, fold=None, **settings):
    sources = (source_of(["f"], Settings(**settings), split, fold) for split in ("train", "dev"))
    return [[each.id for each in source.chosen(questions)] for source in sources]


def passages(ids):
    return {key.split("/")[0] for key in ids}


@given(SIZES, st.floats(0.001, 0.999))
def test_no_passage_is_on_both_sides_and_the_share_is_met_to_a_passage(sizes, share):
    questions = questions_on(sizes)
    train, dev = cut(questions, dev_share=share)
    assert train and dev and not passages(train) & passages(dev)
    assert sorted(train + dev) == sorted(each.id for each in questions)
    assert abs(len(dev) - share * len(questions)) <= max(sizes)


@given(SIZES, st.integers(2, 10))
def test_the_folds_hold_out_every_example_once(sizes, folds):
    assume(folds <= len(sizes))
    questions = questions_on(sizes)
    every, held_out = sorted(each.id for each in questions), []
    for fold in range(1, folds + 1):
        train, dev = cut(questions, fold, folds=folds)
        assert dev and not passages(train) & passages(dev) and sorted(train + dev) == every
        held_out += dev
    assert sorted(held_out) == every


@given(SIZES, st.integers(0, 99))
def test_the_cut_depends_on_neither_seed_nor_order_nor_labels(sizes, seed):
    questions = questions_on(sizes)
    others = [each._replace(answers=None) for each in questions]
    random.Random(seed).shuffle(others)
    _, dev = cut(questions, dev_share=0.3)
    assert sorted(dev) == sorted(cut(others, dev_share=0.3, seed=(seed,))[1])


def test_folds_are_even_and_not_runs_of_the_file():
    questions = questions_on([1] * 100)
    devs = [cut(questions, fold, folds=5)[1] for fold in range(1, 6)]
    assert list(map(len, devs)) == [20] * 5
    assert all(int(dev[-1][:-2]) - int(dev[0][:-2]) > 50 for dev in devs)


def test_a_limit_applies_to_what_is_left_of_a_split():
    questions = questions_on([1] * 100)
    _, dev = cut(questions, dev_share=0.2)
    train, few = cut(questions, dev_share=0.2, max_train_examples=70, max_dev_examples=5)
    assert (len(train), few) == (70, dev[::4]) and not set(train) & set(dev)


def test_too_few_passages_are_refused():
    with pytest.raises(UserError, match=r"f: has 3 different passage.* into 1000000000 parts"):
        cut(questions_on([9, 9, 9]), 1, folds=10**9)
