import dataclasses
import os
import re
import sys

import pytest

from mrc.commands.doctor.diagnosis import diagnose
from mrc.commands.doctor.probes import LIBRARIES, Machine, Probe, probe
from tests import cli


def tensorflow(version="2.15.1", gpus=()):
    return Probe({"version": version, "gpus": list(gpus)})


def horovod(**changes):
    return Probe({"version": "0.28.1", "gloo": True, "mpi": False, "nccl": False, **changes})


def nltk(version):
    return {"nltk": Probe({"version": version})}


HEALTHY = Machine(nltk("3.9.1"), tensorflow(), horovod(), "2.15.1", None, "/a checkout")
FAILED = Probe({}, "crashed with SIGILL")
REBUILD = "--no-cache-dir --no-build-isolation horovod==0.28.1"


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"libraries": nltk("3.8.1")},
        {"tensorflow": tensorflow(gpus=["GPU:0"]), "horovod": horovod(nccl=True)},
    ],
)
def test_a_healthy_machine_has_no_findings(changes):
    assert diagnose(dataclasses.replace(HEALTHY, **changes)) == []


@pytest.mark.parametrize(
    ("changes", "text", "mend", "fatal"),
    [
        ({"horovod": None}, "not installed", REBUILD, False),
        ({"horovod": None, "tensorflow": tensorflow("2.22.0")}, "one process", "==2.15.1", False),
        ({"horovod": FAILED}, "SIGILL", REBUILD, True),
        ({"horovod_built_for": "2.13.0"}, "TensorFlow 2.13.0, not 2.15.1", REBUILD, True),
        ({"horovod": horovod(gloo=False)}, "without Gloo", "HOROVOD_WITH_GLOO=1", True),
        ({"horovod": horovod(gloo=False, mpi=True)}, "without Gloo", REBUILD, False),
        ({"tensorflow": tensorflow(gpus=["GPU:0"])}, "without NCCL", "OPERATIONS=NCCL", False),
        ({"tensorflow": FAILED, "horovod": FAILED}, "SIGILL", "reinstall tensorflow", True),
        ({"libraries": nltk("3.10")}, "NLTK 3.10", "install 'nltk>=3.8.1,<=3.9.1'", True),
        ({"libraries": nltk("3.8")}, "NLTK 3.8", "install 'nltk>=3.8.1,<=3.9.1'", True),
        ({"libraries": {"nltk": FAILED}}, "nltk does not import", "install '/a checkout'", True),
        ({"other_evaluate": FAILED}, "hides ours", "-m venv", True),
        ({"other_evaluate": Probe({})}, "Hugging Face", "install '/a checkout'", False),
    ],
)
def test_each_fault_is_named_with_its_mend(changes, text, mend, fatal):
    (finding,) = diagnose(dataclasses.replace(HEALTHY, **changes))
    assert text in finding.text
    assert mend in finding.mend
    assert finding.fatal == fatal


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('chatter', end=''); facts = {'a': 1}", Probe({"a": 1})),
        ("raise ImportError('no symbol\\nmore advice')", Probe({}, "ImportError: no symbol")),
        ("import os; os.kill(os.getpid(), 9)", Probe({}, "crashed with SIGKILL")),
        ("sys.exit(0)", Probe({}, "ended with exit code 0")),
    ],
)
def test_a_probe_survives_whatever_its_child_does(code, expected):
    assert probe(code) == expected


def test_this_environment_is_ready():
    report = cli.run("doctor").stdout
    for name in ("tensorflow", "cores", *LIBRARIES):
        assert re.search(rf"^{name} +\d", report, re.MULTILINE), report
    assert re.search(r"^horovod +(0\.28\.1 with Gloo|not installed)", report, re.MULTILINE)
    assert report.endswith("Ready to train.\n")


@pytest.mark.main_stack
def test_a_spoilt_environment_is_not(tmp_path):
    for name, version in (("evaluate", "0.4.3"), ("horovod", "0.28.1")):
        (tmp_path / f"{name}-{version}.dist-info").mkdir()
        (tmp_path / f"{name}-{version}.dist-info" / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\n", encoding="utf-8"
        )
    (tmp_path / "horovod").mkdir()
    (tmp_path / "horovod" / "metadata.json").write_bytes(b'{"tensorflow": "2.4.0"}')
    (tmp_path / "nltk.py").write_bytes(b'__version__ = "3.10"')

    report = cli.run("doctor", expect=1, env={**os.environ, "PYTHONPATH": str(tmp_path)}).stdout

    assert "problem: Horovod was built for TensorFlow 2.4.0" in report
    assert "problem: NLTK 3.10" in report
    assert f"{sys.executable} -m pip install 'nltk" in report
    assert "note: Hugging Face's `evaluate`" in report
