"""`mrc.pipeline` on a reader whose answers are known: it points at the word "wrote"."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import mrc
from mrc.commands import main
from mrc_base.files import read_json, write_json
from mrc_base.model_files import OWN_SETTINGS
from tests.unit.inference.word_spotter import write_spotter

ROW = {"question": "who", "context": "it wrote"}
TWICE = {"question": "who", "context": "it wrote it who WROTE it who"}


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """A folder with no settings of ours, as transformers saves one."""
    folder = write_spotter(tmp_path_factory.mktemp("foreign") / "model")
    (folder / OWN_SETTINGS).unlink()
    return folder


@pytest.fixture(scope="module")
def pipe(foreign):
    return mrc.pipeline("question-answering", model=foreign, tokenizer=str(foreign), device=-1)


def assert_apart(ranges, count):
    ranges = sorted(ranges)
    assert len(ranges) == count
    assert all(before[1] <= after[0] for before, after in zip(ranges, ranges[1:]))


def test_every_form_of_input_gives_the_same_answer(pipe):
    found = pipe(**ROW)
    assert found == {
        "score": pytest.approx(0.93, abs=0.01),
        "start": 3,
        "end": 8,
        "answer": "wrote",
    }
    assert pipe("who", "it wrote") == pipe(ROW) == pipe([{**ROW, "id": 1}]) == pipe(X=ROW) == found
    two = [found, found]
    assert pipe([ROW, ROW]) == pipe(ROW, ROW) == pipe((ROW, ROW), batch_size=1) == two
    assert pipe(question=["who", "who"], context="it wrote") == two
    assert pipe({"question": ["who", "who"], "context": ("it wrote", "it wrote")}) == two
    assert pipe([]) == []


def test_a_generator_is_read_no_further_than_its_batch(pipe):
    numbers = itertools.count()
    answers = pipe(({**ROW, "context": "it " * n + "wrote"} for n in numbers), batch_size=3)
    assert [each["start"] for each in itertools.islice(answers, 4)] == [0, 3, 6, 9]
    assert next(numbers) == 6


def test_a_calls_parameters_last_for_that_call_alone(pipe):
    row = {**ROW, "context": "it " * 70 + "wrotes"}
    calls = [{}, {"align_to_words": False}, {"max_seq_len": 16, "doc_stride": 4}] * 4
    with ThreadPoolExecutor(4) as pool:
        found = [each["answer"] for each in pool.map(lambda call: pipe(row, **call), calls)]
    assert found == ["wrotes", "wrote", "wrotes"] * 4


def test_it_abstains_only_if_asked(pipe):
    row = {**ROW, "context": "it"}
    assert pipe(row)["answer"] == "it"
    listed = pipe(row, handle_impossible_answer=True, top_k=5)
    assert {(x["answer"], x["start"], x["end"]) for x in listed} == {("it", 0, 2), ("", 0, 0)}


def test_a_text_that_many_windows_find_has_a_score_of_at_most_one(pipe):
    found = pipe(question="who", context="it it it wrote " * 20, max_seq_len=16)
    assert found["answer"] == "wrote" and 0.1 < found["score"] <= 1


def test_answers_overlap_only_if_asked(pipe):
    assert_apart([(x["start"], x["end"]) for x in pipe(TWICE, top_k=3)], 3)
    best, second = pipe({**ROW, "context": "it wrote it"}, top_k=2, overlap=True)
    assert best["answer"] == "wrote" and "wrote" in second["answer"]


def test_a_model_that_was_trained_here_answers_as_reader_does(tmp_path):
    folder = write_spotter(tmp_path / "model", task="squad", temperature=4)
    context = "it wrotes who it"
    answers = mrc.Reader.load(folder).answer("who", context, top_k=3, overlap=False)
    assert answers[0].text == "wrote"
    assert_apart([(x.start, x.end) for x in answers], 3)
    assert mrc.pipeline(model=folder, top_k=3)("who", context) == [
        {"score": x.probability, "start": x.start, "end": x.end, "answer": x.text} for x in answers
    ]


def test_predict_lists_answers_that_do_not_overlap(foreign, tmp_path):
    write_json(tmp_path / "in.json", [{"id": "a", **TWICE}])
    words = ["predict", "--model", foreign, "--input", tmp_path / "in.json", "--top_k", 3]
    assert main([*map(str, words), "--output_dir", str(tmp_path / "out"), "--overlap=false"]) == 0
    assert_apart([(x["start"], x["end"]) for x in read_json(tmp_path / "out/nbest.json")["a"]], 3)


@pytest.mark.parametrize(
    ("inputs", "parameters", "message"),
    [
        ([], {}, "give question= and context="),
        (["who"], {}, "'who' needs a context"),
        ([], {"question": "who"}, "expected the keys question and context"),
        ([[ROW, {**ROW, "context": None}]], {}, "input 1: the context must be a string, not None"),
        ([{**ROW, "question": " "}], {}, "the question is empty"),
        ([], {"question": ["a", "b"], "context": ["c"]}, "question has 2, context has 1"),
        ([{**ROW, "context": ["a", "b"]}], {}, "one question takes one context"),
        ([ROW], {"top_k": 0}, "top_k: expected a whole number above 0, not 0"),
        ([ROW], {"max_anwser_len": 3}, "Did you mean max_answer_len?"),
        ([ROW], {"max_seq_len": 65}, "max_seq_len is 65"),
        ([ROW], {"max_seq_len": 16, "doc_stride": 16}, "doc_stride 16"),
    ],
)
def test_a_wrong_call_names_its_cause_and_no_flag(pipe, inputs, parameters, message):
    with pytest.raises(mrc.UserError, match=re.escape(message)) as refusal:
        pipe(*inputs, **parameters)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "summarization"}, "there is no pipeline 'summarization'"),
        ({"task": "ner"}, "is not a model for token-classification"),
        ({"model": object()}, "save_pretrained"),
        ({"tokenizer": "another"}, "leave out tokenizer="),
        ({"revision": "v1"}, "revision= is for a hub name"),
        ({"device": "mps"}, "device must be cpu"),
        ({"device": "cuda:7"}, "device names GPU 7"),
        ({"torch_dtype": "float16"}, "Give precision instead"),
    ],
)
def test_a_wrong_way_to_load_names_its_cause(foreign, arguments, message):
    with pytest.raises(mrc.UserError, match=re.escape(message)):
        mrc.pipeline(**{"model": foreign, **arguments})


def test_a_bare_number_of_a_gpu_falls_back_to_the_cpu_with_a_warning(foreign, caplog, monkeypatch):
    monkeypatch.setattr("mrc.nvidia.listed_gpus", list)
    assert mrc.pipeline(model=foreign, device=0)(ROW)["answer"] == "wrote"
    assert "device=0 is ignored" in caplog.text
