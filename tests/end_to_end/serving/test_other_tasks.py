"""Hugging Face's own client against a server of each other family, beside `predict`."""

import json

import pytest

from tests.end_to_end.serving.servers import assert_refused_cheaply, serving
from tests.toy import run_here


def classified(client, text):
    best, _ = client.text_classification(text, top_k=2)
    return [(best.label, best.score)]


def tagged(client, text):
    return [
        (x.entity_group, x.word, x.start, x.end, x.score) for x in client.token_classification(text)
    ]


def filled(client, text):
    best, _ = client.fill_mask(text, top_k=2)
    return [(best.token_str, best.score)]


# For each task: a text, what the client gets for it, and the same from `predict`'s object.
CASES = {
    "classify": ("the river is wide", classified, lambda x: [(x["label"], x["probability"])]),
    "ner": (
        "Ada went to the river",
        tagged,
        lambda x: [
            tuple(map(each.get, ("type", "text", "start", "end", "probability")))
            for each in x["entities"]
        ],
    ),
    "pretrain": (
        "the [MASK] is wide",
        filled,
        lambda x: [(x["nbest"][0][0]["token"], x["nbest"][0][0]["probability"])],
    ),
}


@pytest.fixture(scope="module", params=CASES)
def served(request, shared_run):
    flags = ["--task", request.param, "--max_steps", 0, "--seed", 1, "--max_dev_examples", 4]
    model = shared_run(f"untrained_{request.param}", *flags, "--threads", 1)
    with serving("--model", model) as server:
        yield server, model, CASES[request.param]


def test_the_client_gets_predicts_answer(served, capsys):
    from huggingface_hub import InferenceClient

    server, model, (text, ask, of_predict) = served
    said = run_here(capsys, "predict", "--model", model, "--text", text)
    expected = of_predict(json.loads(said.out))
    assert expected
    assert ask(InferenceClient(model=server.url), text) == list(map(pytest.approx, expected))


def test_many_wrong_items_are_refused_cheaply(served):
    server, _, (text, _, _) = served
    unknown = dict.fromkeys(map("{:x}".format, range(100_000)), 0)
    lists = [{name: [0] * 300_000} for name in ("ignore_labels", "targets")]
    for parameters in (unknown, *lists):
        body = {"inputs": text, "parameters": parameters}
        assert_refused_cheaply(server, body, 400, f"parameters.{next(iter(parameters))}")


def test_windows_with_no_room_for_any_text_stop_it_before_it_listens(served, capsys):
    _, model, _ = served
    words = ["serve", "--model", model, "--port", 0, "--max_seq_length", 2]
    assert "leaves no room" in run_here(capsys, *words, expect=2).err
