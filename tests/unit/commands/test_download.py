import argparse
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mrc.commands import download
from mrc.commands import download as download_command
from mrc_base.errors import UserError
from preprocess.published import PUBLISHED, PublishedFile, find_published
from tests import cli

CONTENT = b"hello\n"
FILE = PublishedFile("owner/set/commit/train.json", "ce013625030ba8dba906f756967f9e9ca394464a")


def whole(content):
    return b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(content) + content


class Replay(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.wfile.write(self.server.replies.get(self.path[1:], b"HTTP/1.0 404 Not Found\r\n\r\n"))


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Replay) as server:
        server.replies, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setitem(PUBLISHED, "drcd", {"train": FILE})

    def run(mirror, task="drcd"):
        return download.run(argparse.Namespace(task=task, data_dir=tmp_path, mirror=mirror))

    return run


@pytest.fixture
def target(tmp_path):
    (tmp_path / "drcd").mkdir()
    return tmp_path / "drcd" / FILE.name


def test_the_real_files_pass_their_pins_and_are_then_found(server, public_data, tmp_path):
    originals = {}
    for split, file in PUBLISHED["cmrc2018"].items():
        originals[split] = (public_data / "cmrc2018" / file.name).read_bytes()
        server.replies[file.address] = whole(originals[split])

    done = cli.run("download", "--task", "cmrc", "--data-dir", tmp_path, "--mirror", server.url)

    found = find_published("cmrc2018", tmp_path)
    assert {split: path.read_bytes() for split, path in found.items()} == originals
    assert done.stdout.splitlines() == [str(path) for path in found.values()]
    assert "100%" in done.stderr


def test_a_right_file_is_not_fetched_again(server, run, target):
    server.replies[FILE.address] = b"HTTP/1.0 200 OK\r\n\r\n" + CONTENT
    assert run(server.url + "/") == run(server.url) == 0
    assert target.read_bytes() == CONTENT
    assert server.requests == [f"/{FILE.address}"]


def test_another_file_of_that_name_stops_every_download(server, run, target, monkeypatch):
    first = PublishedFile("owner/set/commit/dev.json", FILE.blob_hash)
    monkeypatch.setitem(PUBLISHED, "drcd", {"dev": first, "train": FILE})
    target.write_bytes(b"mine")
    with pytest.raises(UserError, match=f"{FILE.name}: is not the published file"):
        run(server.url)
    assert target.read_bytes() == b"mine" and not server.requests


def test_a_file_that_comes_during_the_download_is_kept(server, run, target, monkeypatch):
    def answer_while_the_user_works(handler):
        target.write_bytes(b"mine")
        handler.wfile.write(whole(CONTENT))

    monkeypatch.setattr(Replay, "do_GET", answer_while_the_user_works)
    with pytest.raises(UserError, match="is not the published file"):
        run(server.url)
    assert target.read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (whole(b"<html>Sign in</html>"), f"its hash is .*, not {FILE.blob_hash}"),
        (whole(CONTENT)[:-2], "cut 2 bytes before the end"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nhel", "transfer failed"),
        (b"", "transfer failed"),
        (b"HTTP/1.0 404 Not Found\r\n\r\n", "answered 404 Not Found"),
    ],
)
def test_a_failed_transfer_changes_nothing(server, run, target, reply, message):
    server.replies[FILE.address] = reply
    with pytest.raises(UserError, match=f"{FILE.name}: .*{message}"):
        run(server.url)
    assert not list(target.parent.iterdir())


def test_a_server_that_refuses_or_stays_silent(run, monkeypatch):
    monkeypatch.setattr(download_command, "TIMEOUT_SECONDS", 0.1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(UserError, match=r"cannot be reached.*--mirror"):
            run(mirror)
        port.listen()
        with pytest.raises(UserError, match="timed out"):
            run(mirror)


def test_bad_flags(server, run, target):
    with pytest.raises(UserError, match="must begin with https://"):
        run("a/folder")
    with pytest.raises(UserError, match="not a valid address"):
        run("http://127.0.0.1:port")
    with pytest.raises(UserError, match="ner has no published data"):
        run(server.url, task="ner")
    target.mkdir()
    with pytest.raises(UserError, match="Choose another --data_dir"):
        run(server.url)
    assert server.requests == []
