"""What `setup` decides. Its steps are noted and not run: test_installation.py runs them."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from mrc.commands.doctor import diagnosis
from mrc.horovod_build import cuda, edits, install, installed
from mrc.horovod_build.steps import Steps
from mrc_base.errors import UserError
from tests.toy import run_here
from tests.unit.horovod_build.stand_ins import program

COMPILE, INSTALL, LOAD = "compile Horovod", "install Horovod", "load Horovod"


@pytest.fixture
def machine(tmp_path, monkeypatch, capsys):
    """Has a C++ compiler, the packages in `site`, and no GPU. Steps in `failing` fail once."""
    machine = SimpleNamespace(site=tmp_path / "site", tools=tmp_path / "bin", failing=[], key="")
    program(machine.tools / "c++")
    (machine.tools / "bash").symlink_to(shutil.which("bash"))
    for name in [name for name in os.environ if name.startswith(("HOROVOD_", "MRC_GPU", "CXX"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(machine.tools))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def add_package(name, version, about="", record=""):
        folder = machine.site / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{about}")
        (folder / "RECORD").write_text(record)

    def package(name):
        return next(installed.metadata.distributions(name=name, path=[str(machine.site)]), None)

    def note(_, purpose, *words, variables=None):
        machine.steps[purpose] = SimpleNamespace(words=words, variables=variables)
        if purpose in machine.failing:
            machine.failing.remove(purpose)
            raise UserError(f"could not {purpose}")
        if purpose == COMPILE:
            program(words[-2] / "horovod.whl")
        elif purpose == INSTALL:
            machine.key = words[-1].parent.name
        elif purpose == "fetch a CUDA compiler":
            program(words[4] / "bin/nvcc")

    def set_up(*flags, expect=0):
        machine.steps = {}
        machine.said = run_here(capsys, "setup", *flags, expect=expect).err
        return [step for step in machine.steps if step in (COMPILE, INSTALL)]

    monkeypatch.setattr(installed, "package", package)
    monkeypatch.setattr(installed, "horovod_key", lambda: machine.key)
    monkeypatch.setattr(diagnosis, "require_tensorflow", lambda: None)
    monkeypatch.setattr(Steps, "run", note)
    monkeypatch.setattr(install, "fetch_source", lambda folder, *_: folder)
    monkeypatch.setattr(edits, "EDITS", ())
    monkeypatch.setattr(cuda, "_SYSTEM_CUDA", tmp_path / "local/cuda")
    monkeypatch.setattr(cuda, "_SYSTEM", tmp_path / "usr")
    add_package("pip", "25")
    add_package("tensorflow", "2.22.0", 'Requires-Dist: nvidia-nccl-cu12<3; extra == "and-cuda"')
    machine.set_up, machine.add_package = set_up, add_package
    return machine


def add_gpu(machine):
    program(machine.tools / "nvidia-smi", "echo 'GPU 0: a card'")


def add_nccl(machine):
    program(machine.site / "nvidia/nccl/include/nccl.h")
    size = (machine.site / "nvidia/nccl/include/nccl.h").stat().st_size
    machine.add_package("nvidia-nccl-cu12", "2.30", record=f"nvidia/nccl/include/nccl.h,,{size}")


def add_nvcc(folder, release):
    program(folder / "nvcc", f"echo 'Cuda compilation tools, release {release}, V{release}.0'")


def test_horovod_is_built_once_for_each_tensorflow(machine):
    machine.failing = [COMPILE]
    assert machine.set_up(expect=2) == [COMPILE]
    assert machine.set_up() == [COMPILE, INSTALL]
    assert machine.set_up() == []
    machine.key = ""
    assert machine.set_up() == [INSTALL]
    shutil.rmtree(machine.site / "tensorflow-2.22.0.dist-info")
    machine.add_package("tensorflow-cpu", "2.21.0")
    assert machine.set_up() == [COMPILE, INSTALL]


@pytest.mark.parametrize("other", ["built with other edits", "from plain pip"])
def test_another_horovod_is_replaced(machine, other):
    machine.set_up()
    ours = machine.key
    machine.key = "" if other == "from plain pip" else ours[:-8] + "0123abcd"
    assert machine.set_up() == [INSTALL]
    assert machine.key == ours


def test_a_horovod_that_does_not_load_is_installed_again_then_built_again(machine):
    machine.set_up()
    machine.failing = [LOAD]
    assert machine.set_up() == [INSTALL]
    machine.failing = [LOAD] * 2
    assert COMPILE in machine.set_up()
    machine.failing = [LOAD] * 3
    machine.set_up(expect=2)
    assert "could not load Horovod" in machine.said


def test_gloo_is_the_default_and_mpi_a_choice_that_stands(machine, monkeypatch):
    machine.set_up("--mpi", expect=2)
    assert "mpicxx is missing" in machine.said
    program(machine.tools / "mpicxx")
    monkeypatch.setenv("HOROVOD_WITH_MPI", "1")
    machine.key = "0.28.1-python3.11-tensorflow2.22.0-x86_64-cpu-mpi"  # a release chose it unasked
    machine.set_up()
    assert "HOROVOD_WITH_MPI" not in machine.steps[COMPILE].variables
    machine.set_up("--mpi")
    assert machine.steps[COMPILE].variables["HOROVOD_WITH_MPI"] == "1"
    assert machine.set_up() == []
    assert machine.set_up("--no_mpi") == [INSTALL]
    assert "-cpu-gloo-" in machine.key


def test_what_is_missing_or_wrong_is_named(machine, monkeypatch):
    (machine.tools / "c++").unlink()
    machine.set_up(expect=2)
    assert "needs a C++ compiler, and c++ is missing" in machine.said
    monkeypatch.setenv("MRC_GPU_MODE", "yes")
    machine.set_up(expect=2)
    assert "MRC_GPU_MODE must be one of auto, nccl, cpu, not 'yes'" in machine.said


def test_beside_a_gpu_each_lack_falls_back_with_its_cure(machine, tmp_path):
    def assert_falls_back(cause):
        machine.set_up()
        assert "-cpu-gloo-" in machine.key
        for words in ("warning: there is a GPU", cause, "`run-mrc setup --gpu_mode nccl`"):
            assert words in machine.said

    add_gpu(machine)
    assert_falls_back('pip install "tensorflow[and-cuda]==2.22.0"')
    add_nccl(machine)
    add_nvcc(machine.tools, "13.0")
    assert_falls_back("no nvcc of CUDA 12")
    add_nvcc(tmp_path / "local/cuda-12.6/bin", "12.6")
    machine.failing = [COMPILE]
    assert_falls_back("could not compile Horovod")

    machine.set_up()
    assert "-nccl-gloo-" in machine.key
    assert "warning" not in machine.said
    variables = machine.steps[COMPILE].variables
    assert Path(variables["HOROVOD_CUDA_HOME"]) == tmp_path / "local/cuda-12.6"
    assert Path(variables["HOROVOD_NCCL_HOME"]) == machine.site / "nvidia/nccl"


def test_a_named_mode_replaces_detection_and_never_falls_back(machine, monkeypatch, tmp_path):
    add_nccl(machine)
    program(machine.tools / "micromamba")
    monkeypatch.setenv("MRC_GPU_MODE", "nccl")
    for name in ("HOROVOD_CUDA_HOME", "HOROVOD_NCCL_HOME"):
        with monkeypatch.context() as patch:
            patch.setenv(name, str(tmp_path))
            assert machine.set_up(expect=2) == []
            assert f"{name}={tmp_path} has no" in machine.said
    machine.set_up()
    assert "cuda-nvcc=12.9" in machine.steps["fetch a CUDA compiler"].words
    assert "-nccl-" in machine.key
    add_gpu(machine)
    machine.set_up("--gpu_mode", "cpu")
    assert "-cpu-" in machine.key


def test_a_cuda_library_that_another_package_overwrote_is_restored(machine):
    add_nccl(machine)
    machine.set_up()
    assert "restore CUDA libraries" not in machine.steps
    (machine.site / "nvidia/nccl/include/nccl.h").write_text("for CUDA 13")
    machine.set_up()
    assert machine.steps["restore CUDA libraries"].words[-1] == "nvidia-nccl-cu12==2.30"
