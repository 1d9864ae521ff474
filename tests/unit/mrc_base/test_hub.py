"""The real hub client against a local server. It reads its settings on import, hence processes."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from models.config import BertConfig
from mrc_base.model_files import find_model
from tests.cli import ROOT

COMMITS = {"main": "1" * 40, "v2": "2" * 40}
SMALL = {"config.json": "{}", "vocab.txt": "[PAD]", "tokenizer_config.json": "{ }"}
SHARDED = {
    "model.safetensors.index.json": '{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}',
    "1.safetensors": "1",
    "2.safetensors": "2",
}
MODELS = {
    "both": {**SMALL, "model.safetensors": "s", "pytorch_model.bin": "p", "tf_model.h5": "h"},
    "sharded": {**SMALL, **SHARDED, "pytorch_model.bin": "p"},
    "old": {**SMALL, "pytorch_model.bin": "p"},
    "bare": SMALL,
    "gated": SMALL,
    "withheld": SMALL,
}
SCRIPT = """
import sys
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
for name in sys.argv[2:]:
    try:
        model = find_model("us/" + name, weights=sys.argv[1] == "True")
        print(model.weights and model.weights.name, model.revision[:4], *model.tokenizer.contents)
    except UserError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.requests.append(self.path)
        name, *rest = self.path.partition("?")[0].partition("/us/")[2].split("/")
        files, revision = MODELS.get(name, {}), rest[1] if rest else "main"
        listing = {"id": f"us/{name}", "siblings": [{"rfilename": file} for file in files]}
        is_file = rest[:1] == ["resolve"]
        body = (files[rest[-1]] if is_file else json.dumps(listing)).encode()
        commit = revision if revision in COMMITS.values() else self.server.commits.get(revision, "")
        if name == "forbidden" or (name == "withheld" and is_file):
            self.send_response(403)
        elif not commit or (name == "gated" and is_file):
            self.send_response(403 if name == "gated" else 404)
            self.send_header("X-Error-Code", "GatedRepo" if is_file else "RevisionNotFound")
        else:
            self.send_response(200 if files else 404)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.commits = [], dict(COMMITS)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def find(hub, tmp_path):
    def find(*names, weights=True, **variables):
        environment = {
            **{key: value for key, value in os.environ.items() if not key.startswith("HF_")},
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "no_proxy": "127.0.0.1",
            **variables,
        }
        command = [sys.executable, "-c", SCRIPT, str(weights), *names]
        output = subprocess.check_output(command, cwd=ROOT, env=environment, encoding="utf-8")
        return output.splitlines()

    return find


def fetched(hub, name):
    return {path.split("/")[-1] for path in hub.requests if f"/{name}/resolve/" in path}


def test_fetches_one_format_once(hub, find):
    first = find("both", "sharded", "old", "bare", "typo")
    assert fetched(hub, "both") == {*SMALL, "model.safetensors"}
    assert fetched(hub, "sharded") == {*SMALL, *SHARDED}
    assert first[2] == "pytorch_model.bin 1111 vocab.txt tokenizer_config.json"
    assert first[3] == "us/bare: has neither model.safetensors nor pytorch_model.bin"
    assert first[4].startswith("us/typo: is neither a folder here nor a model on the hub")
    hub.requests.clear()
    assert find("both", "sharded", "old") == first[:3]
    assert hub.requests == []


def test_a_revision_is_pinned_and_a_gate_is_named(hub, find):
    main, pinned, absent, gated = find("both", "both@v2", "both@v3", "gated")
    assert [main.split()[:2], pinned.split()[:2]] == [["model.safetensors", n * 4] for n in "12"]
    assert f"/us/both/resolve/{COMMITS['v2']}/model.safetensors" in hub.requests
    assert absent == "us/both@v3: us/both has no branch, tag or commit 'v3'"
    assert gated.startswith("us/gated: is a gated model. Accept its terms")
    hub.requests.clear()
    assert (find("both@v2"), hub.requests) == ([pinned], [])


def test_a_mirror_that_refuses_a_model_or_its_files_is_named(find):
    messages = find("forbidden", "withheld")
    assert len(messages) == 2
    for message in messages:
        assert "127.0.0.1 refused access to it (HTTP 403)" in message and "spelling" not in message


def test_an_interrupted_download_is_finished(find, tmp_path):
    first = find("sharded")
    (shard,) = tmp_path.rglob("snapshots/*/2.safetensors")
    shard.unlink()
    assert find("sharded") == first
    assert shard.is_file()


def test_weights_wait_until_wanted_and_then_need_the_network(hub, find):
    assert find("both", weights=False) == ["None 1111 vocab.txt tokenizer_config.json"]
    assert fetched(hub, "both") == set(SMALL)
    hub.shutdown()
    hub.server_close()
    (message,) = find("both")
    assert message.startswith("us/both: is not a folder here, and fetching it from the hub failed")


def test_a_cache_that_another_program_filled_is_completed(hub, find, tmp_path, capfd):
    whole = find("both")
    (records,) = tmp_path.rglob(".run-mrc")
    shutil.rmtree(records)
    next(tmp_path.rglob("snapshots/*/tokenizer_config.json")).unlink()
    hub.commits["main"] = COMMITS["v2"]
    hub.requests.clear()
    assert find("both", HF_HUB_OFFLINE="1") == ["model.safetensors 1111 vocab.txt"]
    assert "us/both: using the cached vocab.txt, config.json." in capfd.readouterr().err
    assert hub.requests == []

    records.touch()  # as in a read-only cache, no record can be written, not even by root
    assert (find("both"), fetched(hub, "both")) == (whole, {"tokenizer_config.json"})
    records.unlink()
    assert find("both") == whole
    hub.requests.clear()
    assert (find("both"), hub.requests) == (whole, [])
    assert "using the cached" not in capfd.readouterr().err


def test_weights_are_those_of_the_recorded_commit(hub, find, tmp_path):
    find("both", weights=False)
    hub.commits["main"] = COMMITS["v2"]
    assert find("both") == ["model.safetensors 1111 vocab.txt tokenizer_config.json"]
    assert [path.parent.name for path in tmp_path.rglob("model.safetensors")] == [COMMITS["main"]]


def test_the_chinese_bert_is_found_by_name():
    model = find_model("google-bert/bert-base-chinese", weights=False)
    assert model.tokenizer.switch("do_lower_case") is False
    assert model.vocab.read_bytes().count(b"\n") == 21128
    assert BertConfig.from_json_file(model.config) == BertConfig(21128, type_vocab_size=2)
