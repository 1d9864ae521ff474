"""The released commits, and a way to use one beside today's code."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli import ROOT

RELEASES = [
    "4062157",
    "445dd7f",
]
_CPU_AND_NO_NETWORK = {"CUDA_VISIBLE_DEVICES": "-1", "HF_HUB_OFFLINE": "1"}


def unpack(commit, folder):
    archive = folder / "release.tar"
    done = subprocess.run(
        ["git", "archive", f"--output={archive}", commit], cwd=ROOT, capture_output=True, text=True
    )
    if done.returncode:
        pytest.skip(
            f"release {commit} is not in this copy's git history ({done.stderr.strip()}). "
            "Clone the project, or run `git fetch --unshallow`."
        )
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return folder


class Version:
    """The code in `root`, in a process of its own, with a folder and a feature cache of its own."""

    def __init__(self, root, home):
        self.root, self.home, self.cache = root, home, home / "cache"
        self._process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("worker.py"), root.resolve()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONPATH": str(root), **_CPU_AND_NO_NETWORK},
        )

    def run(self, *words, expect=0, **options):
        """Run a command line, and return its standard output."""
        reply = self._ask(action="command", words=[str(word) for word in words], **options)
        assert reply["value"] == expect, f"{self.root}: {words}\n{reply['out']}{reply['err']}"
        return reply["out"]

    def call(self, function, *arguments):
        """Call a function of user_program.py."""
        return self._ask(action="call", function=function, arguments=arguments)["value"]

    def folder(self, name):
        (self.home / name).mkdir(exist_ok=True)
        return self.home / name

    def close(self):
        self._process.communicate()

    def _ask(self, **request):
        request = {"folder": self.home, "cache": self.cache, **request}
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, f"the process of {self.root} died of {request}"
        reply = json.loads(line)
        assert "value" in reply, f"{self.root}: {request}\n{reply['err']}"
        return reply
