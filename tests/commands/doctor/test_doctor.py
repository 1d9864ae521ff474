import dataclasses
import os
import re
import sys

import pytest

from mrc.commands.doctor.diagnosis import diagnose
from mrc.commands.doctor.probes import LIBRARIES, Machine, Probe, probe
from tests import cli
from tests.devices.stand_ins import T4, view, with_a_driver


def tensorflow(version="2.15.1", **changes):
    seen = view(tensorflow=version, **{"listed": [], "usable": 0, **changes})
    return Probe({"version": version, "view": list(seen)})


WITH_A_GPU = tensorflow(listed=[T4], usable=1)


def horovod(**changes):
    built = {"gloo": True, "mpi": False, "nccl": False, "loopback": True}
    return Probe({"version": "0.28.1", **built, **changes})


def nltk(version):
    return {"nltk": Probe({"version": version})}


HEALTHY = Machine(nltk("3.9.1"), tensorflow(), horovod(), "2.15.1", None, "/a checkout")
FAILED = Probe({}, "crashed with SIGILL")
REBUILD = "run-mrc setup"


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"libraries": nltk("3.8.1")},
        {"libraries": nltk("3.10")},
        {"tensorflow": WITH_A_GPU, "horovod": horovod(nccl=True)},
    ],
)
def test_a_healthy_machine_has_no_findings(changes):
    assert diagnose(dataclasses.replace(HEALTHY, **changes)) == []


@pytest.mark.parametrize(
    ("changes", "text", "mend", "fatal"),
    [
        ({"horovod": None}, "not installed", REBUILD, False),
        ({"horovod": None, "tensorflow": tensorflow("2.22.0")}, "one process", REBUILD, False),
        ({"horovod": FAILED}, "SIGILL", REBUILD, True),
        ({"horovod_built_for": "2.13.0"}, "TensorFlow 2.13.0, not 2.15.1", REBUILD, True),
        ({"horovod": horovod(gloo=False)}, "without Gloo", REBUILD, True),
        ({"horovod": horovod(gloo=False, mpi=True)}, "without Gloo", REBUILD, False),
        ({"horovod": horovod(loopback=False)}, "listens on every interface", REBUILD, True),
        ({"horovod": horovod(mpi=True)}, "has MPI", "horovodrun --gloo", False),
        ({"tensorflow": WITH_A_GPU}, "without NCCL", REBUILD, False),
        ({"tensorflow": FAILED, "horovod": FAILED}, "SIGILL", "reinstall tensorflow", True),
        ({"gpus": [Probe({}), FAILED]}, "product on GPU 1", "[and-cuda]==2.15.1", True),
        ({"tensorflow": tensorflow(listed=[T4], visible="-1")}, "hides them", "unset", False),
        ({"libraries": nltk("3.8")}, "NLTK 3.8", "install 'nltk>=3.8.1'", True),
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


@pytest.mark.lengthy
def test_this_environment_is_ready():
    report = cli.run("doctor").stdout
    for name in ("tensorflow", "cores", *LIBRARIES):
        assert re.search(rf"^{name} +\d", report, re.MULTILINE), report
    assert re.search(r"^horovod +(0\.28\.1 with Gloo|not installed)", report, re.MULTILINE)
    assert report.endswith("Ready to train.\n")


@pytest.mark.main_stack
@pytest.mark.lengthy
def test_a_spoilt_environment_is_not(tmp_path):
    for name, version in (("evaluate", "0.4.3"), ("horovod", "0.28.1")):
        (tmp_path / f"{name}-{version}.dist-info").mkdir()
        (tmp_path / f"{name}-{version}.dist-info" / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\n", encoding="utf-8"
        )
    (tmp_path / "horovod").mkdir()
    (tmp_path / "horovod" / "metadata.json").write_bytes(b'{"tensorflow": "2.4.0"}')
    (tmp_path / "nltk.py").write_bytes(b'__version__ = "3.7"')

    report = cli.run("doctor", expect=1, env={**os.environ, "PYTHONPATH": str(tmp_path)}).stdout

    assert "problem: Horovod was built for TensorFlow 2.4.0" in report
    assert "problem: NLTK 3.7" in report
    assert f"{sys.executable} -m pip install 'nltk" in report
    assert "note: Hugging Face's `evaluate`" in report


@pytest.mark.main_stack
@pytest.mark.lengthy
def test_a_gpu_that_tensorflow_cannot_use_is_a_problem(tmp_path):
    report = cli.run("doctor", expect=1, env={**os.environ, **with_a_driver(tmp_path)}).stdout
    assert re.search(r"^gpus +4 listed \(Tesla T4; capability 12.0\), 0 working", report, re.M)
    assert re.search(r"problem: The driver .* cannot use: .*\n.*\[and-cuda\]==2\.", report)
    assert "note: A GPU of compute capability 12.0 is newer" in report
