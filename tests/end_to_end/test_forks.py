"""A fork does what a real launch does, and whatever could tell them apart is launched for real."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mrc import machine
from mrc.experiments.sweep.processes import TetheredProcess
from tests import forks

IS_FORK = "print(hasattr(__import__('sys').modules.get('tensorflow'), 'Graph'))"
SURROUNDINGS = """
import os, sys
print(sys.argv, sys.path, __name__, os.getcwd(), os.environ["GIVEN"], input(), flush=True)
print(sorted(os.listdir("/proc/self/fd")), "\\u6771", sys.stdin.read())
print("\\udce9", file=sys.stderr)
"""
ENDINGS = {
    "a code": "raise SystemExit(259)",
    "a message": "raise SystemExit('why')",
    "an error": "raise ValueError('why')",
    "a signal": "import os; os.kill(os.getpid(), 15)",
    "handlers and threads": """import atexit, threading
atexit.register(print, "last")
threading.Timer(0.1, print, ["late"]).start()""",
    "a full disk": "import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1); print('lost')",
}


def test_a_script_and_code_meet_the_same_surroundings(tmp_path):
    (tmp_path / "script.py").write_text(SURROUNDINGS)
    options = {"cwd": tmp_path, "env": {**os.environ, "GIVEN": "x"}, "input": "one\ntwo"}
    for words in (["script.py", "a b"], ["-c", SURROUNDINGS, "a b"]):
        forked, real = (forks.python(*words, real=real, **options) for real in (False, True))
        assert (forked.stdout, forked.stderr) == (real.stdout, real.stderr)


@pytest.mark.parametrize("code", ENDINGS.values(), ids=list(ENDINGS))
def test_it_ends_alike(code):
    env = {**os.environ, "PYTHONUNBUFFERED": ""}
    forked, real = (forks.run([sys.executable, "-c", code], real=x, env=env) for x in (False, True))
    assert (forked.returncode, forked.stdout) == (real.returncode, real.stdout)
    assert ("why" in forked.stderr) == ("why" in real.stderr)


def test_a_fork_has_tensorflow_and_nothing_of_ours_or_of_another_fork():
    code = "import builtins as b, sys as s; print(hasattr(b, 'mark'), *s.modules); b.mark = 1"
    for _ in range(2):
        marked, *modules = forks.python("-c", code).stdout.split()
        assert marked == "False" and "tensorflow" in modules
        assert not {"mrc", "mrc_base", "models", "tests", "horovod"} & set(modules)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["-c", IS_FORK], {"real": True}),
        (["-c", IS_FORK], {"preexec_fn": os.getpid}),
        (["-c", f"{IS_FORK}  # sys.modules"], {}),
        (["-u", "-c", IS_FORK], {}),
    ],
)
def test_what_a_fork_cannot_do_is_launched(words, options):
    assert forks.python(*words, **options).stdout == "False\n"


@pytest.mark.parametrize("name", ["TF_CPP_MIN_LOG_LEVEL", "CUDA_VISIBLE_DEVICES", "PYTHONPATH"])
def test_so_is_a_change_in_what_is_read_while_loading(name, monkeypatch):
    assert forks.python("-c", IS_FORK).stdout == "True\n"
    monkeypatch.setenv(name, "1")
    assert forks.python("-c", IS_FORK).stdout == "False\n"


def test_the_products_runs_are_forks_unless_a_test_wants_launches(capfd):
    command = machine.python_running(f"from mrc.commands import main\n{IS_FORK}")
    assert TetheredProcess(command).wait() == subprocess.call(command) == 0
    with forks.disabled():
        assert TetheredProcess(command).wait() == 0
    assert capfd.readouterr().out.split() == ["True", "True", "False"]


def test_a_fork_can_be_waited_for_stopped_and_killed():
    with forks.Popen([sys.executable, "-c", "import signal; signal.pause()"]) as process:
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.05)
        process.kill()
        assert process.wait() == process.poll() == -signal.SIGKILL


def test_a_killed_client_leaves_no_process_and_no_folder(tmp_path):
    code = """import os, sys
from tests import forks
forks._LIBRARIES = ["numpy.random"]
with forks.enabled():
    child = forks.Popen([sys.executable, "-c", "import signal; signal.pause()"])
    print(child.pid, flush=True)
    os.kill(os.getpid(), 9)
"""
    options = {"cwd": forks.ROOT, "env": {**os.environ, "TMPDIR": str(tmp_path)}}
    # This returns once the server and the child, which share its pipes, have ended too.
    done = forks.python("-c", code, real=True, expect=-signal.SIGKILL, **options)
    assert not Path("/proc", done.stdout.strip()).exists() and not os.listdir(tmp_path)
