"""A server of a reader and its documents, as clients and a browser meet it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mrc.runs.stored_run import read_run
from mrc_base.files import read_json
from tests.end_to_end.serving.servers import serving
from tests.saved_threshold import decided_otherwise
from tests.unit.inference.documents.test_index import write

CHINESE = "𠮷野😀鎮建於清朝。<img src=x onerror=alert(1)>船隻沿著銀溪駛來。"


@pytest.fixture(scope="module")
def questions(sample_run):
    run = read_run(sample_run)
    return run.task.read(run.files("dev"), run.as_settings())[:48]


@pytest.fixture(scope="module")
def documents(questions, tmp_path_factory):
    files = {"<b>.md": f"# Notes\n\n{questions[0].context}", "other.txt": CHINESE}
    return write(tmp_path_factory.mktemp("documents"), files)


@pytest.fixture(scope="module")
def server(sample_run, documents):
    flags = ["--documents", documents, "--max_body_bytes", 200_000, "--max_windows", 40]
    flags += ["--doc_stride", 100]  # which a request's overlap replaces
    with serving("--model", sample_run / "seed_123", *flags) as served:
        yield served


def test_hugging_faces_client_gets_predicts_answers_alone_and_in_company(
    server, questions, sample_run
):
    from huggingface_hub import InferenceClient

    def ask(question):
        return InferenceClient(model=server.url).question_answering(question.text, question.context)

    # For these questions, `predict` gives what a run's dev files have.
    apart = decided_otherwise(sample_run / "seed_123")
    questions = [each for each in questions if each.id not in apart]
    expected = [read_json(sample_run / "seed_123" / "nbest.json")[each.id][0] for each in questions]
    with ThreadPoolExecutor(16) as clients:
        for answers in (map(ask, questions), clients.map(ask, questions)):
            for found, span in zip(answers, expected):
                assert (found.answer, found.start, found.end) == tuple(span.values())[:3]
                assert found.score == pytest.approx(span["probability"], abs=1e-4)
    assert {bool(span["text"]) for span in expected} == {True, False}


def test_the_clients_parameters_are_honoured(server, questions):
    from huggingface_hub import InferenceClient

    every = {"top_k": 3, "doc_stride": 8, "max_seq_len": 48, "max_question_len": 16}
    every.update(max_answer_len=1, handle_impossible_answer=False, align_to_words=True)
    client, passage = InferenceClient(model=f"{server.url}/predict"), questions[0].context
    before = server.metric("mrc_batch_windows_sum")
    answers = client.question_answering(questions[0].text, passage * 2, **every)
    assert len(answers) == 3 and server.metric("mrc_batch_windows_sum") > before + 1
    for each in answers:
        assert (passage * 2)[each.start : each.end] == each.answer and len(each.answer.split()) == 1


def test_a_question_alone_is_answered_from_the_documents(server, questions, documents):
    status, found = server.post({"question": questions[0].text}, handle_impossible_answer=False)
    assert (status, found["file"]) == (200, str(documents / "<b>.md"))
    assert (documents / "<b>.md").read_text()[found["start"] : found["end"]] == found["answer"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not JSON"),
        (b"\xff", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        ({"inputs": {"question": " ", "context": "a"}}, 400, "a question must"),
        ({"inputs": {"question": "a" * 10_001, "context": "a"}}, 400, "at most 10000"),
        ({"inputs": {"question": "a", "context": "b"}, "model": "x"}, 400, "model: Extra"),
        ({"inputs": {"question": "a", "documents": "."}}, 400, "inputs.documents: Extra"),
        ({"inputs": {"question": "a"}, "parameters": {"max_seq_len": 999}}, 400, "over the"),
        ({"inputs": {"question": "a", "context": "a " * 20_000}}, 413, "--max_windows is 40"),
        ({"inputs": {"question": "a", "context": "a" * 200_000}}, 413, "--max_body_bytes"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_cause(server, body, status, words):
    found, text = server.send("POST", "/", body if isinstance(body, bytes) else json.dumps(body))
    assert found == status and words in json.loads(text)["error"]


def test_a_sender_that_closes_its_connection_still_hears_why(server):
    assert server.send("POST", "/", b" " * 20_000_000, Connection="close")[0] == 413


def test_it_is_for_this_machine_alone(server):
    assert server.url.startswith("http://127.0.0.1:") and server.send("GET", "/health")[0] == 200
    assert server.send("GET", "/health", Host="elsewhere.example")[0] == 403


def test_the_page_marks_answers_and_keeps_text_as_text(server, questions, tab):
    def ask(question, passage):
        tab.fill("#text", passage)
        tab.fill("#question", question)
        with tab.expect_response("**/predict") as reply:
            tab.click("button")
        tab.wait_for_selector('#results[aria-busy="false"]')
        answers = [each for each in reply.value.json() if each["answer"]]
        assert tab.locator("mark").all_text_contents() == [each["answer"] for each in answers]
        assert f"{answers[0]['score']:.1%}" in tab.locator("output").all_text_contents()
        return answers[0]

    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(server.url)
    ask("船隻沿著哪裡駛來？", CHINESE)
    assert tab.locator(".text").first.text_content() == CHINESE
    heading = ask(questions[0].text, "").get("heading")
    place = f"under “{heading}”" if heading else "characters"
    assert f"<b>.md, {place}" in tab.locator("#results .remark").first.text_content()
    requests = [url for url in requests if url != f"{server.url}/about"]
    assert requests == [f"{server.url}/", *[f"{server.url}/predict"] * 2]
