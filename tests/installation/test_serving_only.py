"""Install the last commit without TensorFlow, as docs/install.md says, and answer from int8."""

import ast
import json
import re
import shlex
import subprocess
import sys

import pytest
from huggingface_hub import InferenceClient
from reportlab.platypus import Paragraph, SimpleDocTemplate

from benchmarks.document_files import write_html, write_word
from mrc_base.files import read_json
from tests import cli
from tests.cli import ROOT
from tests.end_to_end.inference.export.exports import dev_file
from tests.installation.users import User
from tests.manual import blocks_of

WRITERS = {
    "pdf": lambda path, _, texts: SimpleDocTemplate(str(path)).build([Paragraph(texts[0])]),
    "docx": write_word,
    "html": write_html,
    "md": lambda path, _, texts: path.write_text(texts[0], encoding="utf-8"),
}
ANSWER = """
import json, sys, mrc
try:
    print(json.dumps(mrc.Reader.load(sys.argv[1]).answer(*sys.argv[2:])[0].text))
except mrc.UserError as error:
    print(error)
"""
RERANK = "import sys, mrc; mrc.Reader.load(sys.argv[1], documents=sys.argv[2], reranker='mine')"
DECODE = """
import sys, numpy, mrc
dump = mrc.Dump("features/dev.npy")
batch = dump.collate(list(dump))
logits = [numpy.eye(384)[batch[name]] for name in ("start_positions", "end_positions")]
print(next(iter(mrc.decode_answers(dump, *logits, sys.argv[1]).best.values())))
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    (block,) = blocks_of(ROOT / "docs/install.md", "Without TensorFlow")
    commands = [command for command in block.commands if command.startswith("pip install")]
    user = User(tmp_path_factory.mktemp("serving_user"), "env")
    user.run("git", "clone", "--quiet", ROOT, "source")
    user.run(sys.executable, "-m", "venv", user.venv)
    user.run("sh", "-ec", "\n".join(["cd source", *commands]))
    return user


@pytest.fixture(scope="module")
def int8(sample_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    flags = ("--format", "onnx", "--quantize", "int8", "--output_dir", folder)
    cli.run("export", "--model", sample_run, *flags)
    return folder


@pytest.fixture(scope="module")
def asked(sample_run):
    """A dev question, its passage and its gold answer."""
    row = read_json(dev_file(sample_run))[0]
    return row["question"], row["context"], row["answers"]["text"][0]


def test_it_takes_under_400_mb_and_has_no_tensorflow(user):
    megabytes = int(user.run("du", "-s", "--block-size=1MB", user.venv).split()[0])
    print(f"{megabytes} MB, with pip and bytecode")
    assert megabytes < 400
    assert not re.search("(?im)^(tensorflow|keras|torch)", user.run("pip", "freeze"))


def test_an_int8_export_answers_from_python(user, int8, asked):
    assert json.loads(user.run("python", "-c", ANSWER, int8, *asked[:2])) == asked[2]


def test_the_python_in_the_exports_card_runs(user, int8):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (int8 / "README.md").read_text("utf-8"))
    printed = user.run("python", "-c", code.replace("MODEL", str(int8)))
    assert ast.literal_eval(printed.splitlines()[-1]).keys() == {"score", "start", "end", "answer"}


def test_an_int8_export_is_served(user, int8, asked):
    command = ["run-mrc", "serve", "--model", int8, "--port", "0"]
    options = {"cwd": user.home, "env": user.variables, "encoding": "utf-8"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            client = InferenceClient(model=url, timeout=60)
            assert client.question_answering(*asked[:2]).answer == asked[2]
        finally:
            server.terminate()


@pytest.mark.parametrize("suffix", WRITERS)
def test_an_int8_export_answers_from_documents(user, int8, asked, suffix):
    file = user.home / f"town.{suffix}"
    WRITERS[suffix](file, "", [asked[1]])
    flags = ("--documents", file, "--question", asked[0], "--unanswerable", "false")
    assert f'"text": "{asked[2]}"' in user.run("run-mrc", "predict", "--model", int8, *flags)


def test_a_file_is_answered_and_scored(user, int8, sample_run):
    dev = dev_file(sample_run)
    user.run("run-mrc", "predict", "--model", int8, "--input", dev, "--output_dir", "answers")
    flags = ("--task", "squad2", "--dev_file", dev, "--predictions", "answers/predictions.json")
    assert json.loads(user.run("run-mrc", "evaluate", *flags))["f1"] > 90


def test_a_dump_is_written_read_and_decoded(user, int8, sample_run, asked):
    flags = ("--model", int8, "--dev_file", dev_file(sample_run), "--output_dir", "features")
    user.run("run-mrc", "preprocess", "--task", "squad2", *flags)
    assert user.run("python", "-c", DECODE, dev_file(sample_run)).strip() == asked[2]


@pytest.mark.parametrize(
    "words",
    [
        "--task drcd",
        "export --model {} --format onnx --output_dir out",
        "shrink --model {}/seed_123/best --input {dev} --output_dir out",
        "predict --model {} --question Who? --context Ann.",
        "serve --model {} --port 0",
    ],
)
def test_a_command_that_needs_tensorflow_says_how_to_get_it(user, sample_run, words):
    command = words.format(sample_run, dev=dev_file(sample_run))
    said = user.run("run-mrc", *shlex.split(command), expect=2)
    assert "tensorflow" in said.lower() and said.endswith("pip install .\n")
    assert "Traceback" not in said


def test_python_says_so_too(user, int8, sample_run):
    said = user.run("python", "-c", ANSWER, sample_run, "Who?", "Ann.")
    assert "not an ONNX export needs tensorflow" in said and said.endswith("pip install .\n")
    said = user.run("python", "-c", RERANK, int8, dev_file(sample_run), expect=1)
    assert "UserError: a reranker needs tensorflow" in said
    said = user.run("python", "-c", "import mrc; mrc.train(task='drcd')", expect=1)
    assert "UserError: TensorFlow is not installed" in said
