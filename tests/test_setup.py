"""The set-up scripts' decisions, and the rule that CI skips nothing. Nothing is downloaded."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from tests.cli import ROOT

pytestmark = pytest.mark.main_stack

VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def tools(tmp_path):
    """The whole PATH of a bare machine: no Python, compiler or package manager."""
    folder = tmp_path / "tools"
    folder.mkdir()
    for name in ("bash", "getconf", "grep", "mkdir", "mv", "rm", "uname"):
        (folder / name).symlink_to(shutil.which(name))
    return folder


@pytest.fixture
def script(tools, tmp_path):
    def run(name, *arguments, **variables):
        return subprocess.run(
            [ROOT / "scripts" / name, *arguments],
            env={"PATH": str(tools), "HOME": str(tmp_path), **variables},
            capture_output=True,
            encoding="utf-8",
        )

    return run


@pytest.fixture
def venv(tmp_path):
    """Looks like an environment with TensorFlow. Its pip notes each call in `calls`."""
    folder = tmp_path / "venv"
    site = folder / "lib/python3.11/site-packages"
    (site / "tensorflow-2.15.1.dist-info").mkdir(parents=True)
    program(
        folder / "bin/python",
        f'echo "$3 gpu=$HOROVOD_GPU_OPERATIONS mpi=$HOROVOD_WITH_MPI" >> {folder}/calls',
        'if [[ $3 == wheel ]]; then mkdir "${@: -2:1}"; exit "${BUILD_STATUS:-0}"; fi',
        f"mkdir -p {site}/horovod-0.28.1.dist-info",
        f'echo "$*" > {site}/horovod-0.28.1.dist-info/direct_url.json',
    )
    return folder


def program(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/usr/bin/env bash", *lines, ""]), encoding="utf-8")
    path.chmod(0o755)


def provide(tools, *names):
    for name in names:
        program(tools / name, "echo 'GPU 0: a card'" if name == "nvidia-smi" else "")


def calls(venv):
    return (venv / "calls").read_text(encoding="utf-8").splitlines()


def test_a_shim_that_fails_is_passed_over(script, tools, tmp_path):
    program(tools / f"python{VERSION}", "exit 127")
    missing = script("find_python.sh", VERSION)
    assert missing.returncode == 1
    assert f"pyenv install {VERSION}" in missing.stderr

    program(tmp_path / f".pyenv/versions/{VERSION}.0/bin/python", f'exec "{sys.executable}" "$@"')
    assert script("find_python.sh", "2.1", VERSION).stdout.strip() == sys.executable


def test_missing_build_tools_are_named(script, tools, venv):
    assert "needs a C++ compiler" in script("install_horovod.sh", venv).stderr
    provide(tools, "c++")
    done = script("install_horovod.sh", venv)
    assert done.returncode == 1
    assert "cmake is missing" in done.stderr


@pytest.mark.parametrize(
    ("present", "build", "key"),
    [
        (["nvcc"], "gpu= mpi=", "cpu-gloo"),
        (["nvidia-smi"], "gpu= mpi=", "cpu-gloo"),
        (["nvcc", "nvidia-smi"], "gpu=NCCL mpi=", "nccl-gloo"),
        (["mpicxx"], "gpu= mpi=1", "cpu-mpi"),
    ],
)
def test_the_build_fits_the_machine(script, tools, venv, tmp_path, present, build, key):
    provide(tools, "c++", "cmake", *present)
    program(tmp_path / "cuda/include/nccl.h")
    done = script("install_horovod.sh", venv, HOROVOD_CUDA_HOME=str(tmp_path / "cuda"))
    assert done.returncode == 0
    assert calls(venv)[0] == f"wheel {build}"
    name = f"0.28.1-python3.11-tensorflow2.15.1-{platform.machine()}-{key}"
    assert (tmp_path / ".cache/run-mrc/horovod" / name).is_dir()


def test_horovod_is_built_once_for_each_tensorflow(script, tools, venv):
    def steps(**variables):
        (venv / "calls").write_bytes(b"")
        script("install_horovod.sh", venv, **variables)
        return [call.split()[0] for call in calls(venv)]

    provide(tools, "c++", "cmake")
    (site,) = venv.glob("lib/*/site-packages")
    assert steps(BUILD_STATUS="1") == ["wheel"]
    assert steps() == ["wheel", "install"]
    assert steps() == []
    shutil.rmtree(site / "horovod-0.28.1.dist-info")
    assert steps() == ["install"]
    (site / "tensorflow-2.15.1.dist-info").rename(site / "tensorflow-2.14.0.dist-info")
    assert steps() == ["wheel", "install"]


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 error")])
def test_a_skip_fails_in_ci_only(tmp_path, ci, summary):
    (tmp_path / "test_one.py").write_bytes(b"import pytest\ndef test(): pytest.skip('why')")
    (tmp_path / "test_all.py").write_bytes(b"import pytest\npytest.importorskip('not_there')")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env={**os.environ, "CI": ci, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        encoding="utf-8",
    )
    assert summary in done.stdout
    assert bool(done.returncode) == bool(ci)
