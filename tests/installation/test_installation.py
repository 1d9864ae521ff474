"""Install the last commit as users do, compile Horovod afresh, and train with it."""

import shutil

import pytest

from tests.cli import ROOT
from tests.installation.users import User, python
from tests.toy import assert_same_losses
from tests.unit.horovod_build.stand_ins import program


@pytest.fixture(scope="module")
def pip_user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("pip_user"), "env")
    user.run(python("3.12"), "-m", "venv", user.venv)
    user.run("pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
    yield user
    shutil.rmtree(user.home)


def test_from_a_git_url_with_gcc_12(pip_user, monkeypatch):
    monkeypatch.setattr(pip_user, "variables", dict(pip_user.variables))
    pip_user.use_gcc(12)
    pip_user.run("run-mrc", "setup", "--gpu_mode", "cpu", "--no_mpi")
    built, library = pip_user.horovod()
    assert (built["gloo"], built["mpi"], built["nccl"]) == (True, False, False)
    assert b"conda-forge gcc 12." in library
    pip_user.variables["CUDA_VISIBLE_DEVICES"] = "-1"
    pip_user.run("horovodrun", "-np", 4, "run-mrc", "--task", "drcd")
    assert len(list(pip_user.home.glob("runs/drcd/*/results.json"))) == 1


def test_the_mpi_build_trains_under_mpirun(pip_user, toy, toy_run, tmp_path):
    if not shutil.which("mpicxx"):
        pytest.skip("needs Open MPI")
    pip_user.run("run-mrc", "setup", "--gpu_mode", "cpu", "--mpi")
    assert pip_user.horovod()[0]["mpi"]
    mpirun = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", 2)
    pip_user.run(*mpirun, "run-mrc", *toy, "--output_dir", tmp_path / "run")
    assert_same_losses(tmp_path / "run", toy_run)


@pytest.fixture(scope="module")
def gpu_user(tmp_path_factory):
    """Has run `make setup` in a clone, with GCC 14 and a driver that lists a GPU."""
    user = User(tmp_path_factory.mktemp("gpu_user"), ".venv")
    user.run("git", "clone", "--quiet", ROOT, ".")
    program(user.home / "bin/nvidia-smi", "echo 'GPU 0: a stand-in'")
    user.variables.update(MRC_PYTHON=python("3.13"), CUDA_VISIBLE_DEVICES="-1")
    user.use_gcc(14)
    said = user.run("make", "setup")
    assert "warning: there is a GPU" not in said, said
    yield user
    shutil.rmtree(user.home)


def test_beside_a_gpu_make_builds_with_nccl_and_it_trains_on_cpus(gpu_user, toy, toy_run, tmp_path):
    built, library = gpu_user.horovod()
    assert built["nccl"]
    assert b"conda-forge gcc 14." in library
    training = ("python", "run_mrc.py", *toy, "--output_dir", tmp_path / "run")
    gpu_user.run("horovodrun", "-np", 2, *training)
    assert_same_losses(tmp_path / "run", toy_run)


def test_the_tests_pytorch_leaves_tensorflow_its_cuda_libraries(gpu_user):
    def libraries():
        site = next(gpu_user.venv.glob("lib/*/site-packages"))
        return {path: path.stat().st_size for path in site.glob("nvidia/*/lib/*.so*")}

    before = libraries()
    assert {"libcudnn.so.9", "libnccl.so.2", "libcublas.so.12"} <= {path.name for path in before}
    gpu_user.run("scripts/install.sh", "main", "peers")
    assert before.items() <= libraries().items()
    assert gpu_user.horovod()[0]["nccl"]
    gpu_user.run("python", "-c", "import tensorflow, torch; assert torch.ones(2).sum() == 2")
