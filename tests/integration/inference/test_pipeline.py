"""`mrc.pipeline` against what transformers 4 returned, against `serve`, and in a user's program."""

import os
import subprocess
import sys

import pytest

import mrc
from benchmarks.pipeline import FILES, GOLDEN, MODELS, ask, read_answers, read_calls
from preprocess.layouts import read_questions
from tests import cli
from tests.end_to_end.serving.servers import serving
from tests.unit.inference.word_spotter import write_spotter


def approximately(result, tolerance):
    """Match the same types, keys and values, with scores that may differ by `tolerance`."""
    if isinstance(result, list):
        return [approximately(each, tolerance) for each in result]
    return {**result, "score": pytest.approx(result["score"], abs=tolerance)}


def shape_of(result):
    """Describe how lists are nested, and the keys and types of the first dict in them."""
    if isinstance(result, list):
        return [shape_of(result[0])]
    return [(key, type(value)) for key, value in result.items()]


def replayed(task, model, **defaults):
    """Make each golden call of a task, and yield it with our result."""
    pipes = {}
    for call in (each for each in read_calls() if each["task"] == task):
        key = str(call["load"])
        if key not in pipes:
            pipes[key] = mrc.pipeline(task, model, **defaults, **call["load"])
        yield call, pipes[key](*call["args"], **call["kwargs"])


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    return write_spotter(tmp_path_factory.mktemp("spotter") / "model", task="squad", temperature=2)


@pytest.fixture(scope="module")
def untrained(shared_run):
    def run(task):
        flags = ["--task", task, "--max_steps", 0, "--seed", 1, "--max_dev_examples", 4]
        return shared_run(f"untrained_{task}", *flags, "--threads", 1)

    return {"text-classification": run("classify"), "token-classification": run("ner")}


@pytest.mark.parametrize("model", MODELS)
def test_the_first_golden_answers_are_given_in_float32(model, public_data):
    pipe = mrc.pipeline("question-answering", MODELS[model], precision="float32")
    for file, (source, arguments) in FILES.items():
        golden = read_answers(GOLDEN / f"{model}_{file}.tsv")
        found = ask(pipe, read_questions([public_data / source])[:4], **arguments)
        assert found == {key: pytest.approx(golden[key], abs=1e-3) for key in found}


@pytest.mark.parametrize("task", ["text-classification", "token-classification"])
def test_other_tasks_return_the_types_and_keys_of_transformers(untrained, task):
    for call, found in replayed(task, untrained[task]):
        if "ignore_labels" not in call["kwargs"]:  # those name a published model's labels
            assert shape_of(found) == shape_of(call["result"]), call


def test_a_tagger_reads_empty_and_long_texts(untrained):
    pipe = mrc.pipeline("ner", untrained["token-classification"], ignore_labels=[])
    assert pipe("") == [] and pipe(["", " "], aggregation_strategy="simple") == [[], []]
    text = "Ada went to the river " * 200
    nothing, words = pipe(["", text])
    assert nothing == [] and [text[x["start"] : x["end"]] for x in words] == text.split()
    assert [x["word"] for x in words] == text.split()


def test_serve_gives_the_same_answers(spotter):
    row, parameters = {"question": "who", "context": "it wrote it"}, {"top_k": 2, "overlap": False}
    with serving("--model", spotter) as server:
        _, reply = server.post(row, **parameters)
    assert [each["answer"] for each in reply] == ["wrote", "it"]
    assert mrc.pipeline(model=spotter)(row, **parameters) == approximately(reply, 1e-5)


def test_tables_and_their_rows_are_taken(spotter):
    import datasets
    import pandas as pd

    pipe = mrc.pipeline(model=spotter)
    frame = pd.DataFrame({"question": ["who", "it"], "context": ["wrote", "it wrote"]}, [7, 3])
    table = datasets.Dataset.from_pandas(frame)
    expected = pipe(frame.to_dict("records"))
    assert [each["start"] for each in expected] == [0, 3]
    assert pipe(frame) == pipe(table) == pipe(table[:2]) == expected
    assert list(pipe(table.to_iterable_dataset(), batch_size=2)) == expected
    for columns in (frame, table):
        assert pipe(question=columns["question"], context=columns["context"]) == expected
    assert [each["start"] for each in frame.apply(pipe, axis=1)] == [0, 3]
    with pytest.raises(mrc.UserError, match="input 1: the context must be a string, not nan"):
        pipe(frame.assign(context=["wrote", float("nan")]))


def test_a_program_prints_only_what_it_prints_itself(spotter):
    script = """
import mrc, sys
mrc.Reader.load(sys.argv[1]).answer("who", "it")
mrc.pipeline(model=sys.argv[1])("who", "it")
print("mine", file=sys.stderr)
"""
    plain = {name: x for name, x in os.environ.items() if not name.startswith(("TF_", "CUDA_"))}
    command = [sys.executable, "-c", script, spotter]
    done = subprocess.run(command, cwd=cli.ROOT, env=plain, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "mine\n")
