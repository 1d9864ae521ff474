import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mrc
from tests.stacks.inference import test_reader as in_stacks
from tests.unit.inference.word_spotter import write_spotter

spotter = in_stacks.spotter


@pytest.fixture(scope="module")
def reader(spotter):
    return mrc.Reader.load(spotter)


def place(answer):
    return answer.text, answer.start, answer.end, answer.passage


def test_answers_are_slices_of_the_untouched_passage(reader):
    context = "😀 who  WRÖTE it"
    answers = reader.answer("who wrote it", context, top_k=99)
    assert place(answers[0]) == ("WRÖTE", 7, 12, 0)
    assert len(answers) == 10  # every span of four tokens
    assert all(context[each.start : each.end] == each.text for each in answers)
    assert sum(each.probability for each in answers) == pytest.approx(1)
    assert reader.answer("who wrote it", context) == answers[:1]
    assert len(reader.answer("who", "it " * 30, top_k=25)) == 25  # more than n_best


def test_one_question_on_many_passages(reader):
    passages = ["it who", "", "it " * 100 + "wrote it", "its"]
    answers = reader.answer("who", passages, top_k=20)
    assert place(answers[0]) == ("wrote", 300, 305, 2)
    assert all(passages[each.passage][each.start : each.end] == each.text for each in answers)
    assert place(reader.answer("who", ["it", "", "wrote"])[0]) == ("wrote", 0, 5, 2)
    assert reader.answer("who", ["", " "]) == [mrc.Answer("", 0, 0, 1.0, None)]


def test_an_answers_edges_are_corrected_within_its_own_passage(reader):
    answers = reader.answer("who", ["it -", "18", "it", "-19"], top_k=20)
    assert {each.text for each in answers} == {"it", "it -", "-", "18", "-19"}


def test_a_probability_depends_on_neither_n_best_nor_top_k(spotter, tmp_path):
    other, context = write_spotter(tmp_path / "other", "who"), "it who wrote its " * 4
    for models in ([spotter], [spotter, other]):
        few = mrc.Reader.load(*models, n_best=1).answer("who", context)
        many = mrc.Reader.load(*models, n_best=40).answer("who", context, top_k=50)
        assert few == many[:1] and few[0].probability < 1 and len(many) == 50


def test_a_long_question_is_counted_once_on_many_passages(reader, caplog):
    reader.answer_batch([("who " * 40, ["it", "wrote", "its"]), ("it " * 40, "it"), ("who", "it")])
    assert "2 question(s) are cut" in caplog.text


def test_numpy_values_are_taken(reader):
    answers = reader.answer("who", np.array(["it", "wrote"]), top_k=np.int64(2))
    assert list(map(place, answers)) == [("wrote", 0, 5, 1), ("it", 0, 2, 0)]


def test_a_batch_and_threads_give_what_single_calls_give(reader, monkeypatch):
    pairs = [("who", "it " * n + "wrote") for n in range(0, 120, 5)] + [("it", ["it", "wrote"])]
    alone = [reader.answer(*pair, top_k=2) for pair in pairs]
    assert [answers[0].start for answers in alone] == [*range(0, 360, 15), 0]
    monkeypatch.setattr("mrc.inference.reader._CHARACTERS_AT_ONCE", 1000)
    assert reader.answer_batch(iter(pairs), top_k=2) == alone
    assert reader.answer_batch([]) == []
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda pair: reader.answer(*pair, top_k=2), pairs * 3)) == alone * 3


def test_the_folders_threshold_and_temperature_apply(tmp_path):
    folder = write_spotter(tmp_path / "model", task="squad2", no_answer_threshold=-4, temperature=4)
    reader = mrc.Reader.load(folder)
    found, empty = reader.answer("who", "wrote", top_k=2)
    assert (found.text, empty.text, empty.passage) == ("wrote", "", None)
    assert found.probability == pytest.approx(0.73106, abs=1e-4)  # scores 8 and 4, divided by 4
    assert reader.answer("who", "it")[0].text == ""
    assert mrc.Reader.load(folder, no_answer_threshold=1).answer("who", "it")[0].text == "it"


def test_models_that_tokenise_differently_vote(spotter, tmp_path):
    cased = write_spotter(tmp_path / "cased", "Who", do_lower_case=False, max_seq_length=16)
    answers = mrc.Reader.load(spotter, cased, cased).answer("it", "wrote it Who", top_k=2)
    assert [each.text for each in answers] == ["Who", "wrote"]
    assert [each.probability for each in answers] == pytest.approx([2 / 3, 1 / 3], abs=0.03)


def test_a_million_characters_take_bounded_memory(reader):
    context = "it who " * 140_000 + "wrote " + "who it " * 3_000
    tracemalloc.start()
    try:
        [answer] = reader.answer("who", context)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert place(answer) == ("wrote", 980_000, 980_005, 0)
    assert peak < 100e6


def test_a_model_without_a_head_is_refused(tmp_path):
    with pytest.raises(mrc.UserError, match="model: has no trained head"):
        mrc.Reader.load(write_spotter(tmp_path / "model", head=False))


@pytest.mark.parametrize(
    "arguments",
    [(" ", "it"), (None, "it"), ("who", None), ("who", []), ("who", b"it"), ("who", "it", 0)],
)
def test_bad_arguments_are_refused(reader, arguments):
    with pytest.raises(mrc.UserError, match="must be"):
        reader.answer(*arguments)


def test_none_is_neither_a_model_nor_a_batch(reader):
    for call in (mrc.Reader.load, reader.answer_batch):
        with pytest.raises(mrc.UserError, match="not None"):
            call(None)
