"""Real `serve` processes on free ports of the loopback."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests import cli, forks

JSON = {"Content-Type": "application/json"}


class Served:
    def __init__(self, process, stderr):
        self.process, self._stderr = process, stderr
        self.url = process.stdout.readline().strip().replace("0.0.0.0", "127.0.0.1")
        assert self.url.startswith("http://127.0.0.1:"), self.said()

    def token_and_link(self):
        """What a server that made its own token prints after its address."""
        token = self.process.stdout.readline().split()[-1]
        return token, next(line.strip() for line in self.process.stdout if self.url in line)

    def stop(self):
        """All that it printed after its address, and all that it logged."""
        self.process.terminate()
        assert self.process.wait(300) == 0
        return self.process.stdout.read() + self.said()

    def peak_megabytes(self):
        with open(f"/proc/{self.process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1000

    def said(self):
        return os.pread(self._stderr.fileno(), 10**6, 0).decode()

    def connect(self):
        return HTTPConnection(urlsplit(self.url).netloc, timeout=300)

    def send(self, method, path, body=None, **headers):
        """The reply's status and text."""
        connection = self.connect()
        connection.request(method, path, body, {**JSON, **headers})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    def post(self, inputs, **parameters):
        body = json.dumps({"inputs": inputs, "parameters": parameters})
        status, text = self.send("POST", "/", body)
        return status, json.loads(text)

    def metric(self, name):
        lines = self.send("GET", "/metrics")[1].splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines).get(name, 0))

    def begin(self, body):
        """A request that has been accepted, and still lacks its last byte."""
        before, connection = self.metric("mrc_requests_accepted"), self.connect()
        connection.request("POST", "/", body[:-1], {**JSON, "Content-Length": len(body)})
        wait_until(lambda: self.metric("mrc_requests_accepted") > before)
        return connection


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(*flags, **variables):
    command = cli.command("serve", "--port", 0, "--threads", 1, *flags)
    # A fork has TensorFlow, which an ONNX export must be served without.
    onnx = any(os.path.exists(f"{word}/model.onnx") for word in command)
    launch = subprocess.Popen if onnx else forks.Popen
    with tempfile.TemporaryFile() as stderr:
        pipes = {"stdout": subprocess.PIPE, "stderr": stderr, "encoding": "utf-8"}
        with launch(command, env={**os.environ, **variables}, **pipes) as process:
            try:
                yield Served(process, stderr)
            finally:
                process.kill()


def assert_refused_cheaply(server, body, status, words):
    """Parsing the JSON of a megabyte of empty objects takes 25 MB."""
    before = server.peak_megabytes()
    found, text = server.send("POST", "/", json.dumps(body, separators=(",", ":")))
    assert found == status and words in text
    assert server.peak_megabytes() - before < 40


def assert_no_500(server, folder, examples):
    """schemathesis makes up requests from the server's own description."""
    flags = ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "1"]
    flags += ["--max-examples", str(examples), "--phases", "examples,coverage,fuzzing"]
    flags += ["--suppress-health-check", "all", "--generation-database", "none"]
    command = [cli.HOROVODRUN.with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    done = subprocess.run([*command, *flags], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr + server.said()
    assert server.metric('mrc_requests_total{status="400"}')
    assert "Traceback" not in server.said()
