"""The code in the README and the quick start, and a terminal that runs it as written."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.cli import ROOT

README, QUICK_START = ROOT / "README.md", ROOT / "docs/quickstart.md"

# tests/installation runs these two blocks, and test_walkthrough.py runs all the others.
WITH_MAKE = ["make run", "make test", "source .venv/bin/activate"]
WITH_PIP = [
    "python3 -m venv mrc-env && source mrc-env/bin/activate",
    'pip install ".[documents,onnx,serve]"',
]


class Block(NamedTuple):
    heading: str
    language: str  # empty if the block is indented, or its fence names none
    text: str

    @property
    def commands(self):
        lines = re.split(r"(?<!\\)\n", self.text.strip())
        return [re.sub(r"\s+# .*", "", line) for line in lines]

    @property
    def installs(self):
        return self.commands in (WITH_MAKE, WITH_PIP)


def blocks_of(page, under=None):
    """All of the page's blocks, or those under one heading."""
    tokens, heading, blocks = MarkdownIt().parse(page.read_text("utf-8")), "", []
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[number + 1].content
        elif token.type in ("fence", "code_block") and under in (None, heading):
            blocks.append(Block(heading, token.info, token.content))
    return blocks


class Terminal(ExitStack):
    """Runs blocks in a folder. A server goes on running until the terminal is closed."""

    def __init__(self, folder, variables):
        super().__init__()
        self.folder = Path(folder)
        # A proxy of the machine's must not get the requests for our own server.
        self._options = {"cwd": folder, "env": {**variables, "no_proxy": _no_proxy(variables)}}

    def follow(self, blocks):
        """Run the blocks in order, and return what each command or program printed, by its text.

        A table shows what a file looks like, and the test writes that file.
        """
        printed = {}
        for block in blocks:
            if block.language == "python":
                printed[block.text] = self._run("python", "-c", block.text)
            elif block.language != "csv" and not block.installs:
                assert block.language == "sh", f"no test can run this block:\n{block.text}"
                for command in block.commands:
                    start = self._serve if command.startswith("run-mrc serve") else self._run
                    printed[command] = start("bash", "-euo", "pipefail", "-c", command)
        return printed

    def _run(self, *words):
        done = subprocess.run(words, capture_output=True, encoding="utf-8", **self._options)
        assert done.returncode == 0, f"{words[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    def _serve(self, *words):
        """Wait for the server's address. If its port is taken, nothing after it is run."""
        log = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        pipes = {"stdout": subprocess.PIPE, "stderr": log, "encoding": "utf-8"}
        server = subprocess.Popen(words, start_new_session=True, **pipes, **self._options)
        self.enter_context(server)
        self.callback(_stop, server)
        address = server.stdout.readline()
        assert address.startswith("http://"), os.pread(log.fileno(), 10**6, 0).decode()
        return address


def _no_proxy(variables):
    return ",".join(filter(None, [variables.get("no_proxy"), "127.0.0.1"]))


def _stop(server):
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGTERM)
