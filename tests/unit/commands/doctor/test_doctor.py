import dataclasses

import pytest

from mrc.commands.doctor.diagnosis import diagnose
from mrc.commands.doctor.probes import Machine, Probe, probe
from tests.unit.devices.stand_ins import T4, view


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
    assert mend in finding.fix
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
