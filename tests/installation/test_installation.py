"""Install the last commit as users do, compile Horovod afresh, and train with it."""

import json
import re
import shlex
import shutil
import subprocess
import zipfile

import pytest

from mrc_base.files import read_json
from tests.cli import ROOT
from tests.end_to_end.test_packaging import PACKAGES
from tests.installation.users import User, gcc, python
from tests.integration.test_walkthrough import follow_the_engineer
from tests.manual import WITH_MAKE, WITH_PIP, Terminal
from tests.toy import assert_same_losses
from tests.unit.horovod_build.stand_ins import program

GIT_URL = f"git+{ROOT.as_uri()}"
PYTHON = "3.12"  # of all who install with pip, so that one build of Horovod suits them
MAKE_RUN, MAKE_TEST, ACTIVATE = WITH_MAKE


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Holds the users' folders, which take gigabytes, and the cache that they share."""
    folder = tmp_path_factory.mktemp("homes")
    yield folder
    shutil.rmtree(folder)


def new_user(homes, name, venv="env"):
    (homes / name).mkdir()
    return User(homes / name, venv, cache=homes / "cache")


@pytest.fixture(scope="module")
def git_user(homes):
    user = new_user(homes, "git")
    user.run(python(PYTHON), "-m", "venv", user.venv)
    user.run("pip", "install", "--no-compile", GIT_URL)
    return user


@pytest.fixture(scope="module")
def wheel_user(homes):
    user = new_user(homes, "wheel")
    user.run(python(PYTHON), "-m", "venv", user.venv)
    user.run("pip", "wheel", "--no-deps", "--wheel-dir", "dist", GIT_URL)
    user.run("pip", "install", "--no-compile", *user.home.glob("dist/*.whl"))
    return user


@pytest.fixture(scope="module")
def gcc_12(homes):
    return gcc(12, homes / "gcc_12")


def test_the_wheel_holds_every_committed_file_of_the_packages(wheel_user):
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES]
    committed = subprocess.check_output(listing, cwd=ROOT, encoding="utf-8").splitlines()
    (wheel,) = wheel_user.home.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == set(committed)
    assert {"mrc/serving/page/page.js", "mrc/serving/page/page.css"} <= packed


@pytest.mark.parametrize("name", ["git_user", "wheel_user"])
def test_it_trains_on_four_ranks_after_setup_and_answers(name, gcc_12, request, monkeypatch):
    user = request.getfixturevalue(name)
    monkeypatch.setattr(user, "variables", {**user.variables, **gcc_12})
    user.run("run-mrc", "setup", "--gpu_mode", "cpu", "--no_mpi")
    built, library = user.horovod()
    assert (built["gloo"], built["mpi"], built["nccl"]) == (True, False, False)
    assert b"conda-forge gcc 12." in library

    few_steps = ("--task", "drcd", "--max_steps", 4, "--seed", 1, "--output_dir", "run")
    user.run("horovodrun", "-np", 4, "run-mrc", *few_steps)
    assert read_json(user.home / "run/settings.json")["ranks"] == 4

    question, passage = "東安鎮是何時創立的？", "東安鎮建於1710年。市場上出售烤鴨。"
    asking = ("--model", "run", "--question", question, "--context", passage)
    said = user.run("run-mrc", "predict", *asking)
    (answer,) = map(json.loads, re.findall(r'(?m)^\{"text".*', said))
    assert answer["text"] and answer["text"] == passage[answer["start"] : answer["end"]]


def test_the_mpi_build_trains_under_mpirun(git_user, toy, toy_run, tmp_path):
    if not shutil.which("mpicxx"):
        pytest.skip("needs Open MPI")
    git_user.run("run-mrc", "setup", "--gpu_mode", "cpu", "--mpi")
    assert git_user.horovod()[0]["mpi"]
    mpirun = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", 2)
    git_user.run(*mpirun, "run-mrc", *toy, "--output_dir", tmp_path / "run")
    assert_same_losses(tmp_path / "run", toy_run)


def test_the_readmes_extras_are_enough_for_its_engineer(homes, sample_run, tmp_path):
    user = new_user(homes, "engineer", "mrc-env")
    user.run("git", "clone", "--quiet", ROOT, ".")
    program(user.home / "bin/python3", f'exec "{python(PYTHON)}" "$@"')
    user.run("bash", "-ec", "\n".join(WITH_PIP), PIP_COMPILE="0")
    assert (user.venv / "bin/run-mrc").is_file()
    with Terminal(tmp_path, user.variables) as terminal:
        follow_the_engineer(terminal, sample_run)


@pytest.fixture(scope="module")
def gpu_user(homes, toy):
    """Has run `make run` in a clone, with GCC 14 and a driver that lists a GPU."""
    user = new_user(homes, "gpu", ".venv")
    user.run("git", "clone", "--quiet", ROOT, ".")
    program(user.home / "bin/nvidia-smi", "echo 'GPU 0: a stand-in'")
    user.variables.update(gcc(14, homes / "gcc_14"), MRC_PYTHON=python("3.13"))
    few_steps = shlex.join(map(str, [*toy, "--output_dir", "run"]))
    said = user.run("bash", "-c", MAKE_RUN, ARGS=few_steps)
    assert user.horovod()[0]["nccl"], said
    return user


def test_beside_a_gpu_make_builds_with_nccl_and_it_trains_on_cpus(gpu_user, toy_run):
    assert b"conda-forge gcc 14." in gpu_user.horovod()[1]
    assert read_json(gpu_user.home / "run/settings.json")["ranks"] == 4
    assert_same_losses(gpu_user.home / "run", toy_run)


def test_activating_puts_the_command_on_the_path(gpu_user):
    found = gpu_user.run("bash", "-ec", f"{ACTIVATE}\ncommand -v run-mrc", PATH="/usr/bin:/bin")
    assert found.strip() == str(gpu_user.venv / "bin/run-mrc")


def test_make_test_adds_pytorch_and_leaves_tensorflow_its_cuda_libraries(gpu_user):
    def libraries():
        site = next(gpu_user.venv.glob("lib/*/site-packages"))
        return {path: path.stat().st_size for path in site.glob("nvidia/*/lib/*.so*")}

    before = libraries()
    assert {"libcudnn.so.9", "libnccl.so.2", "libcublas.so.12"} <= {path.name for path in before}
    one_file = "tests/unit/test_serving_requirements.py"  # CI runs them all
    assert " passed" in gpu_user.run("bash", "-c", MAKE_TEST, ARGS=one_file)
    assert before.items() <= libraries().items()
    assert gpu_user.horovod()[0]["nccl"]
    gpu_user.run("python", "-c", "import tensorflow, torch; assert torch.ones(2).sum() == 2")
