"""What a person at the served page sees, above all when the server or a proxy fails."""

import json
import re
import signal
from contextlib import contextmanager

import numpy as np
import pytest

from models.config import Head
from mrc.inference.export import export
from tests.end_to_end.experiments.report.test_browser import MARKUP, texts
from tests.end_to_end.experiments.report.test_mistakes_files import write_labeller
from tests.end_to_end.serving import test_server as in_end_to_end
from tests.end_to_end.serving.servers import JSON, serving, wait_until
from tests.integration.serving.proxy import Reply, error_page, haproxy, proxying
from tests.unit.inference.documents.test_index import write
from tests.unit.inference.word_spotter import CONFIG
from tests.unit.models import tiny_weights as tiny

model = in_end_to_end.model

TOKEN = "s3cret"
TECHNICAL = r"--\w|\w_\w|inputs|window|JSON|fetch|<|undefined|NaN|\(s\)"


@pytest.fixture
def page(tab):
    """A phone's tab, on which no script may fail."""
    page, errors = tab.context.browser.new_page(viewport={"width": 360, "height": 720}), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def server(model):
    limits = ["--max_body_bytes", 20_000, "--max_windows", 4, "--max_requests", 2]
    with serving("--model", model, *limits) as served:
        yield served


@pytest.fixture(scope="module")
def guarded(model, tmp_path_factory):
    """A server with a token and documents."""
    files = {"notes.md": "# Ada\n\n**it** wrote", "photo.png": "not text"}
    folder = write(tmp_path_factory.mktemp("guarded"), files)
    with serving("--model", model, "--documents", folder, MRC_SERVE_TOKEN=TOKEN) as served:
        yield served


def fill(page, **fields):
    for name, value in {"text": "it wrote", "question": "who", **fields}.items():
        if value is not None:
            page.fill(f"#{name}", value)


def outcome(page):
    page.wait_for_selector('#results[aria-busy="false"]')
    assert page.is_enabled("#ask") and page.is_hidden("#cancel")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    return page.inner_text("#results")


def ask(page, **fields):
    fill(page, **fields)
    page.click("#ask")
    return outcome(page)


def assert_says(shown, words):
    assert words in shown and not re.search(TECHNICAL, shown), shown


def as_json(content, status=200, **headers):
    return Reply(status, json.dumps(content).encode(), {**JSON, **headers})


@contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_stopped_server_is_named_with_and_without_haproxy(model, page, tab, tmp_path):
    with serving("--model", model) as server, haproxy(server, tmp_path) as proxy:
        page.goto(server.url)
        tab.goto(f"{proxy}/reader/")
        assert "wrote" in ask(page)
        server.stop()
        assert_says(ask(page), "The server cannot be reached. Check that it is running")
        assert page.input_value("#text") == "it wrote" and not texts(page, "mark")
        fill(tab)
        with tab.expect_response("**/predict") as reply:
            tab.click("#ask")
        assert reply.value.header_value("content-type") == "text/html"
        assert_says(tab.inner_text("#results .notice"), "may be stopped or restarting")


def test_the_refusals_of_haproxy_get_plain_advice(server, page, tmp_path):
    with haproxy(server, tmp_path) as proxy:
        page.goto(f"{proxy}/reader/")
        assert_says(ask(page, text="i" * 1000), "too long for this server")
        ask(page)
        assert texts(page, "mark")[0] == "wrote"
        page.goto(f"{proxy}/expired/")
        assert_says(ask(page), "sign in again")
        page.goto(f"{proxy}/impatient/")
        with frozen(server):
            assert_says(ask(page), "took too long")
    wait_until(lambda: not server.metric("mrc_requests_accepted"))


def test_whatever_a_proxy_replies_gets_plain_advice(server, page):
    cases = [
        (error_page(200), "was not an answer"),
        (Reply(200, b""), "was not an answer"),
        (as_json({"status": "ok"}), "was not an answer"),
        (as_json([{}]), "was not an answer"),
        (Reply(200, b'[{"ans', {"content-length": "99"}), "The connection broke"),
        (error_page(400), "could not use this text"),
        (error_page(401), "Access was refused"),
        (as_json({"error": "Forbidden"}, 403), "not allowed"),
        (error_page(404), "Check the page's address"),
        (as_json({"error": {"code": "rate_limit"}}, 429), "is busy"),
        (as_json(None, 500), "failed to answer"),
        (error_page(502), "may be stopped"),
    ]
    with proxying(server) as proxy:
        page.goto(proxy.url)
        fill(page)
        for proxy.own_replies["/predict"], words in cases:
            page.press("#question", "Enter")
            assert_says(outcome(page), words)
        proxy.own_replies.clear()
        proxy.added_headers["Host"] = "reader.example"
        assert_says(ask(page), "does not answer at this address")
        proxy.added_headers.clear()
        ask(page)
        assert texts(page, "mark")[0] == "wrote" and not texts(page, ".notice")


def test_a_wrong_token_is_called_wrong_whatever_it_holds(guarded, page):
    page.goto(f"{guarded.url}#token=stale")
    assert_says(ask(page), "The token is wrong. ")
    for token, words in [
        ("secret", "The token is wrong. "),
        (f"“{TOKEN}”", "The token is wrong: it has the character “"),
        ("sécret", "the character é"),
        ("😀", "the character 😀"),
        (f"{TOKEN}\u200b", "an invisible character"),
        ("s3\x01cret", "an invisible character"),
        ("  ", "Fill in “Token”"),
    ]:
        page.fill("#token", token)
        page.press("#token", "Enter")
        assert_says(outcome(page), words)
    ask(page, token=f" {TOKEN}\u00a0")
    assert texts(page, "mark")[0] == "wrote"
    page.reload()
    assert page.input_value("#token") != "stale"


def test_a_page_from_before_a_restart_says_to_reload(server, guarded, page):
    with proxying(server) as proxy:
        page.goto(proxy.url)
        proxy.upstream = guarded
        assert_says(ask(page), "now needs a token")
        page.reload()
        proxy.upstream = server
        assert_says(ask(page, token=TOKEN, text=""), "no documents to search. Paste a passage")


def test_a_question_shows_its_progress_and_is_sent_once(server, page):
    with proxying(server) as proxy:
        page.goto(proxy.url)
        fill(page)
        with frozen(server):
            page.click("#ask")
            assert page.inner_text("#progress") == "Working…" and page.is_disabled("#ask")
            page.dblclick("#ask", force=True)
            page.press("#question", "Enter")
            page.fill("#text", "edited meanwhile")
        outcome(page)
        assert texts(page, "mark")[0] == "wrote" and texts(page, "#progress") == [""]
        assert len(proxy.posted) == 1


def test_a_server_that_hangs_can_be_left_and_is_given_up(server, page):
    page.clock.install()
    page.goto(server.url)
    fill(page)
    with frozen(server):
        page.click("#ask")
        page.clock.fast_forward(11_000)
        assert "Still waiting" in page.inner_text("#progress")
        page.click("#cancel")
        assert_says(outcome(page), "Cancelled")
        page.click("#ask")
        page.clock.fast_forward("04:50")  # the first question's time is up, but not this one's
        assert page.is_visible("#cancel")
        page.clock.fast_forward("00:11")
        assert_says(outcome(page), "has not answered in 5 minutes")
    wait_until(lambda: not server.metric("mrc_requests_accepted"))
    assert "wrote" in ask(page)


def test_refusals_and_warnings_are_plain_on_the_page_and_precise_for_programs(server, page):
    page.goto(server.url)
    for question, passage, plain, precise in [
        ("who", " ", "Fill in “Passage”", None),
        (" ", "it wrote", "Fill in “Question”", None),
        ("w" * 10_001, "it wrote", "within 10,000 characters", "inputs.question"),
        ("who", "it " * 3000, "times as long as this server takes", "--max_windows"),
        ("who", "i" * 20_000, "too long for this server", "--max_body_bytes"),
        ("who " * 100, "it wrote", "read only its beginning", "max_question_len"),
        ("who", "это wrote", "is in the model's language", "--do_lower_case"),
    ]:
        ask(page, question=question, text=passage)
        assert_says(" ".join(texts(page, ".notice")), plain)
        if precise:
            connection, inputs = server.connect(), {"question": question, "context": passage}
            connection.request("POST", "/", json.dumps({"inputs": inputs}), JSON)
            reply = connection.getresponse()
            assert precise in reply.getheader("X-Warnings", "") + reply.read().decode()

    waiting = [server.begin(in_end_to_end.BODY) for _ in range(2)]
    assert_says(ask(page), "The server is busy")
    for connection in waiting:
        connection.close()
    wait_until(lambda: not server.metric("mrc_requests_accepted"))


def test_a_message_of_another_task_is_shown_if_plain_and_folded_away_if_not(server, page):
    with proxying(server) as proxy:
        page.goto(proxy.url)
        proxy.own_replies["/predict"] = as_json({"error": "the poem has no rhyme"}, 400)
        assert ask(page) == "The poem has no rhyme."
        proxy.own_replies["/predict"] = as_json({"error": f"raise --rhymes {MARKUP}"}, 400)
        assert_says(ask(page), "could not use this text")
        assert texts(page, ".notice code") == [f"raise --rhymes {MARKUP}"]


def test_a_classifier_takes_one_text_or_two(tmp_path, page):
    folder = write_labeller(tmp_path / "model", "ForSequenceClassification", {"a": 0.9, "b": 0.1})
    export(folder, "onnx", tmp_path / "onnx")
    with serving("--model", tmp_path / "onnx") as server:
        page.goto(server.url)
        assert_says(ask(page, question=None, text="it " * 200), "read only part of it")
        with page.expect_request("**/predict") as sent:
            ask(page, question=None, second="who")
        assert sent.value.post_data_json["inputs"] == {"text": "it wrote", "text_pair": "who"}
        assert texts(page, ".finding") == ["a90.0%", "b10.0%"]


def test_an_answer_names_its_place_and_no_answer_is_said_plainly(guarded, page):
    found = {"answer": "two years", "score": 0.8, "start": 1012, "end": 1021, "record": None}
    found.update(context="😀 Warranty: two years.", context_start=1000, page=None, heading=None)
    answers = [
        {**found, "file": "kettle.pdf", "page": 3, "end": 1023},
        {**found, "file": "toaster.docx", "heading": MARKUP},
        {**found, "file": "notes.txt"},
    ]
    nothing = {"answer": "", "score": 0.9, "start": 0, "end": 0, "file": None}
    with proxying(guarded) as proxy:
        page.goto(f"{proxy.url}#token={TOKEN}")
        proxy.own_replies["/predict"] = as_json(answers)
        ask(page, text="")
        assert texts(page, "mark") == ["two years"] * 3
        assert texts(page, ".place") == [
            "kettle.pdf, page 3",
            f"toaster.docx, under “{MARKUP}”",
            "notes.txt, characters 1012 to 1021",
        ]
        proxy.own_replies["/predict"] = as_json([nothing, *answers])
        shown = ask(page, text="")
        assert "found no answer in the documents" in shown and "two years" not in shown

        context = "never " * 50 + "two years" + " always" * 50
        long = {**answers[0], "context": context, "context_start": found["start"] - 300}
        proxy.own_replies["/predict"] = as_json([long, {**answers[1], "score": 0.07}])
        shown = ask(page, text="")
        assert "Less likely answers" in shown and "toaster" not in shown
        assert re.fullmatch("…(never )+two years( always)+…", texts(page, ".text")[0])


def test_skipped_files_are_listed_by_cause_beside_a_warning_that_it_always_answers(guarded, page):
    causes = {"a.pdf": "scanned", MARKUP: "damaged", "b.pdf": "scanned"}
    skipped = [{"file": file, "cause": cause} for file, cause in causes.items()]
    with proxying(guarded) as proxy:
        proxy.own_replies["/about"] = as_json({"skipped": skipped, "can_abstain": False})
        page.goto(f"{proxy.url}#token={TOKEN}")
        assert "hold no answer" in page.inner_text("#caution .notice")
        assert texts(page, "#skipped summary") == ["Scanned (2 files)", "Damaged (1 file)"]
        assert texts(page, "#skipped li") == ["a.pdf", "b.pdf", MARKUP]
        proxy.own_replies["/about"] = as_json({"skipped": [], "can_abstain": True})
        ask(page)
        page.wait_for_selector("#caution .notice", state="detached")
        assert texts(page, "#skipped") == [""]


def test_what_it_tells_of_its_documents_needs_the_token(guarded, page):
    assert "photo.png" not in guarded.send("GET", "/")[1] + guarded.send("GET", "/about")[1]
    page.goto(guarded.url)
    page.fill("#token", TOKEN)
    page.press("#token", "Tab")
    assert page.inner_text("#skipped li").endswith("photo.png") and page.is_visible(
        "#caution .notice"
    )
    ask(page, text="", question="wrote")
    assert texts(page, "mark")[0] == "wrote"
    assert texts(page, ".place")[0].endswith("notes.md, under “Ada”")


def spotter_of(task, head, folder, weights):
    """Export a model that embeds "wrote" as [2, -2, 0, ...], and any other word as 0."""
    shapes = {name: x for name, x in tiny.shapes_of(CONFIG).items() if name not in tiny.HEAD}
    blank = {name: np.full(shape, name.endswith("gamma")) for name, shape in shapes.items()}
    weights = {name: np.array(x, np.float32) for name, x in {**blank, **weights}.items()}
    weights["bert/embeddings/word_embeddings"][tiny.VOCABULARY.index("wrote"), :2] = 1, -1
    tiny.write_tiny_folder(folder / "model", CONFIG, weights, head, task=task, window_overlap=8)
    export(folder / "model", "onnx", folder / "onnx")
    return folder / "onnx"


def test_options_are_typed_one_on_a_line_and_ranked(page, tmp_path):
    # Attention carries "wrote" to [CLS], so a window with that word has the logit tanh(2).
    layer = "bert/encoder/layer_0/attention"
    copying = [f"{layer}/self/value", f"{layer}/output/dense", "bert/pooler/dense"]
    weights = {f"{scope}/kernel": np.eye(8) for scope in copying}
    weights.update({"bert/pooler/dense/bias": np.zeros(8), "output_bias": [0]})
    weights["output_weights"] = np.eye(1, 8)
    model = spotter_of("choice", Head("ForMultipleChoice"), tmp_path, weights)
    with serving("--model", model) as server:
        page.goto(server.url)
        labels = ["Passage (optional)", "Question", "Options, one on each line"]
        assert texts(page, "label span") == labels
        ask(page, text="", options="it\n\n wrote \n")
        assert texts(page, ".finding") == ["wrote72.4%", "it27.6%"]
        ask(page, text="wrote", options="it\n<b>")
        assert texts(page, ".finding") == ["it50.0%", "<b>50.0%"]
        assert_says(ask(page, options="it"), "Give at least 2 options")
        assert_says(ask(page, options="it\n" * 1000), "Give at most")
        assert_says(ask(page, options="it\n" + "who " * 100), "read only part of them")


def test_several_spans_are_all_marked_in_one_passage(page, tmp_path):
    weights = {"output_weights": np.outer([0, 2, 0], np.eye(1, 8)), "output_bias": [2, 0, -20]}
    model = spotter_of("spans", Head("ForTokenClassification", ("O", "B", "I")), tmp_path, weights)
    with serving("--model", model) as server:
        page.goto(server.url)
        passage = "😀 it wrote <b> 𠮷 who Wrote it"
        ask(page, text=passage)
        assert (texts(page, ".text"), texts(page, "mark")) == ([passage], ["wrote", "Wrote"])
        assert texts(page, ".finding") == ["wrote88.1%", "Wrote88.1%"]
        assert "found no answer in the passage" in ask(page, text="it")
        assert_says(ask(page, text=" "), "Fill in “Passage”")
