"""The queue, the token and the end of a server. An ONNX export makes it start at once."""

import json
import signal
import socket
import time
from http.client import IncompleteRead
from urllib.parse import urlsplit

import pytest

from mrc.inference.export import export
from mrc.serving.limits import Limits
from tests.end_to_end.serving.servers import JSON, assert_refused_cheaply, serving, wait_until
from tests.toy import run_here
from tests.unit.inference.documents.test_index import write
from tests.unit.inference.word_spotter import write_spotter

ASKED = {"question": "who", "context": "it wrote"}
BODY = json.dumps({"inputs": ASKED}).encode()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spotter")
    export(write_spotter(folder / "model", task="squad"), "onnx", folder / "onnx")
    return folder / "onnx"


def refuses_connections(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(server.url).port)) != 0


def test_a_full_queue_refuses_and_sigterm_finishes_what_was_accepted(model):
    with serving("--model", model, "--max_requests", 2) as server:
        assert server.post(ASKED)[1]["answer"] == "wrote"
        with open(f"/proc/{server.process.pid}/maps") as libraries:
            assert "tensorflow" not in libraries.read()
        accepted = [server.begin(BODY), server.begin(BODY)]
        status, reply = server.post(ASKED)
        assert status == 429 and "--max_requests" in reply["error"]

        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: refuses_connections(server))
        for connection in accepted:
            connection.send(BODY[-1:])
            assert json.load(connection.getresponse())["answer"] == "wrote"
        assert server.process.wait(300) == 0


def test_clients_that_do_not_read_cannot_keep_it_from_stopping(model):
    from mrc.serving.server import SECONDS_FOR_REPLY_WHEN_STOPPING

    context = "".join("wrote" + " " * (30_000 + number) for number in range(30))
    large = json.dumps({"inputs": {**ASKED, "context": context}, "parameters": {"top_k": 100}})
    with serving("--model", model) as server:
        connections = [server.connect() for _ in range(3)]
        for connection in connections:
            connection.request("POST", "/", large, JSON)
        unread, read_late, _ = [connection.getresponse() for connection in connections]
        assert unread.length > 10_000_000  # more than the sockets' buffers hold
        connections[2].send(b"GET /health HTTP/1.1\r\n\r\n")  # its reply waits behind the other
        slow, unread_later = server.begin(BODY), server.begin(large.encode())

        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: refuses_connections(server))
        unread_later.send(b"}")
        assert len(json.load(read_late)) == 100
        time.sleep(SECONDS_FOR_REPLY_WHEN_STOPPING + 0.5)
        slow.send(BODY[-1:])
        assert json.load(slow.getresponse())["answer"] == "wrote"
        assert server.process.wait(20) == 0 and "Traceback" not in server.said()
        with pytest.raises((IncompleteRead, ConnectionResetError)):
            unread.read()


def test_many_wrong_items_are_refused_cheaply(model):
    unknown = dict.fromkeys(map("{:x}".format, range(100_000)), 0)
    with serving("--model", model) as server:
        for body, words in [
            ({"inputs": ASKED, **unknown}, "0: Extra"),
            ({"inputs": {**ASKED, **unknown}}, "inputs.0: Extra"),
            ({"inputs": ASKED, "parameters": unknown}, "parameters.0: Extra"),
            ({"inputs": {**ASKED, "context": [0] * 300_000}}, "0: Input should be a valid string"),
            ({"inputs": {**ASKED, "context": [{}] * 300_000}}, "0: Input should be a valid string"),
        ]:
            assert_refused_cheaply(server, body, 400, words)
        too_many = {"inputs": {**ASKED, "context": [""] * 300_000}}
        assert_refused_cheaply(server, too_many, 413, "needs 300,000 windows")


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_a_token_guards_the_model_and_is_never_logged(model, host):
    with serving("--model", model, "--host", host, MRC_SERVE_TOKEN="s3cret\n") as server:
        for header, status in [("Bearer s3cret", 200), ("Bearer s3cre", 401), ("s3cret", 401)]:
            assert server.send("POST", "/", BODY, Authorization=header)[0] == status
        pages = {path: server.send("GET", path) for path in ("/", "/health", "/metrics")}
        assert [status for status, _ in pages.values()] == [200, 200, 401]
        assert "s3cre" not in server.stop() + pages["/"][1]


@pytest.fixture(scope="module")
def opened_up(model, tmp_path_factory):
    """A server for other machines, with a link out of its documents; its token; its page's link."""
    files = {"docs/own.txt": "Ada wrote notes.", "secret.txt": "Bob wrote passwords."}
    folder = write(tmp_path_factory.mktemp("opened_up"), files)
    (folder / "docs" / "link.txt").symlink_to(folder / "secret.txt")
    with serving("--model", model, "--host", "0.0.0.0", "--documents", folder / "docs") as server:
        yield (server, *server.token_and_link())


def ask_documents(server, question, **headers):
    return server.send("POST", "/", json.dumps({"inputs": {"question": question}}), **headers)


def test_off_the_loopback_a_token_is_made_and_needed(opened_up):
    server, token, _ = opened_up
    for headers in ({}, {"Host": "localhost"}, {"Authorization": f"Bearer {token[:-1]}"}):
        status, text = ask_documents(server, "notes", **headers)
        assert status == 401 and "Ada" not in text
    status, text = ask_documents(server, "notes", Authorization=f"Bearer {token}")
    assert status == 200 and "Ada wrote notes." in text
    pages = [server.send("GET", path)[1] for path in ("/", "/openapi.json", "/metrics")]
    assert len(token) >= 32 and token not in "".join([server.said(), *pages])


def test_the_printed_link_opens_the_page_ready_to_ask(opened_up, tab):
    server, token, link = opened_up
    requests = []
    tab.on("request", lambda request: requests.append(f"{request.url} {request.headers}"))
    tab.goto(link)
    assert tab.input_value("#token") == token and tab.url == f"{server.url}/"
    tab.goto(f"{server.url}/#token=stale")
    tab.wait_for_function("() => document.getElementById('token').value === 'stale'")
    tab.goto(link)
    tab.wait_for_function("() => !location.hash")
    tab.reload()
    tab.fill("#question", "notes")
    tab.click("button")
    assert tab.locator("mark").first.text_content() == "wrote"
    assert token not in "".join(requests).replace(f"Bearer {token}", "")


def test_a_link_out_of_the_documents_is_named_and_not_served(opened_up):
    server, token, _ = opened_up
    status, text = ask_documents(server, "passwords", Authorization=f"Bearer {token}")
    assert (status, json.loads(text)["answer"]) == (200, "") and "Bob" not in text
    assert "link.txt" in server.said()


def test_each_start_makes_another_token():
    from mrc.serving.server import Server

    servers = [Server("0.0.0.0", 0, Limits()) for _ in range(2)]
    for server in servers:
        server._socket.close()
    assert servers[0]._token != servers[1]._token


def test_going_without_a_token_takes_a_flag(model):
    with serving("--model", model, "--host", "0.0.0.0", "--no_token") as server:
        assert server.post(ASKED)[1]["answer"] == "wrote"
        said = server.stop()
        assert "anyone who can reach this machine" in said and "Token:" not in said


def test_the_flag_does_not_drop_a_token_that_is_set(capsys, monkeypatch):
    monkeypatch.setenv("MRC_SERVE_TOKEN", "s3cret")
    said = run_here(capsys, "serve", "--model", "absent", "--no_token", expect=2)
    assert "--no_token is given, but MRC_SERVE_TOKEN is set" in said.err


def test_a_port_in_use_is_found_before_the_model_is_read(capsys):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        own.listen()
        words = ["serve", "--model", "absent", "--port", own.getsockname()[1]]
        assert "cannot listen on --host 127.0.0.1" in run_here(capsys, *words, expect=2).err
