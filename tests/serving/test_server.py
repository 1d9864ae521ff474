"""The queue, the token and the end of a server. An ONNX export makes it start at once."""

import json
import signal
import socket
from urllib.parse import urlsplit

import pytest

from mrc.inference.export import export
from mrc.serving.limits import Limits
from mrc_base.log import held_warnings
from tests.inference.word_spotter import write_spotter
from tests.serving.servers import serving, wait_until
from tests.toy import run_here

pytestmark = pytest.mark.main_stack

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


def test_a_token_guards_the_model_and_is_never_logged(model):
    with serving("--model", model, MRC_SERVE_TOKEN="s3cret\n") as server:
        for header, status in [("Bearer s3cret", 200), ("Bearer s3cre", 401), ("s3cret", 401)]:
            assert server.send("POST", "/", BODY, Authorization=header)[0] == status
        pages = {path: server.send("GET", path) for path in ("/", "/health", "/metrics")}
        assert [status for status, _ in pages.values()] == [200, 200, 401]
        assert "s3cre" not in server.said() + pages["/"][1]


@pytest.mark.parametrize("token", [None, "s3cret"])
def test_opening_up_without_a_token_is_warned_of(token, monkeypatch):
    from mrc.serving.server import Server

    monkeypatch.setenv("MRC_SERVE_TOKEN", token) if token else None
    with held_warnings() as said:
        Server("0.0.0.0", 0, Limits())
    assert ["MRC_SERVE_TOKEN" in each for each in said] == ([] if token else [True])


def test_a_port_in_use_is_found_before_the_model_is_read(capsys):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        own.listen()
        words = ["serve", "--model", "absent", "--port", own.getsockname()[1]]
        assert "cannot listen on --host 127.0.0.1" in run_here(capsys, *words, expect=2).err
