"""The set-up scripts' decisions, and the rule that CI skips nothing. Nothing is downloaded."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cli import ROOT
from tests.unit.horovod_build.stand_ins import program

VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def tools(tmp_path):
    """The whole PATH of a bare machine: no Python, compiler or package manager."""
    folder = tmp_path / "tools"
    folder.mkdir()
    for name in ("bash", "cat", "cksum", "grep", "mkdir", "rm", "touch"):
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


def test_a_shim_that_fails_is_passed_over(script, tools, tmp_path):
    program(tools / f"python{VERSION}", "exit 127")
    missing = script("find_python.sh", VERSION)
    assert missing.returncode == 1
    assert f"pyenv install {VERSION}" in missing.stderr

    program(tmp_path / f".pyenv/versions/{VERSION}.0/bin/python", f'exec "{sys.executable}" "$@"')
    assert script("find_python.sh", "2.1", VERSION).stdout.strip() == sys.executable


@pytest.fixture
def installer(tools, tmp_path):
    """Runs install.sh in a copy of the checkout, and returns what it asked of .venv's Python."""
    checkout = tmp_path / "checkout"
    for folder in ("scripts", "requirements", "mrc/horovod_build"):
        shutil.copytree(ROOT / folder, checkout / folder)
    shutil.copy(ROOT / "setup.cfg", checkout)
    (checkout / ".venv/lib/python3.11/site-packages/tensorflow-2.15.1.dist-info").mkdir(
        parents=True
    )
    (checkout / ".venv/setup-state").mkdir()
    (checkout / ".venv/setup-state/home").write_text(str(checkout))
    calls = tmp_path / "calls"
    program(checkout / ".venv/bin/python", f'[[ $1 == -c ]] || echo "$*" >> {calls}')

    def run(**variables):
        calls.write_bytes(b"")
        variables = {"PATH": str(tools), "HOME": str(tmp_path), **variables}
        subprocess.run([checkout / "scripts/install.sh", "main"], env=variables, check=True)
        return calls.read_text().splitlines()

    return run


def test_an_environment_is_brought_up_to_date_once(installer, tmp_path):
    pip, horovod = installer()
    assert "--editable . --requirement requirements/main.txt" in pip
    assert horovod == "run_mrc.py setup"
    assert installer() == []
    with (tmp_path / "checkout/mrc/horovod_build/edits.py").open("a") as edits:
        edits.write("# changed")
    assert installer() == [horovod]
    assert installer(MRC_GPU_MODE="cpu") == [horovod]


def test_the_cuda_extra_comes_with_a_gpu_or_on_request(installer, tools):
    assert "--editable .[cuda]" in installer(MRC_GPU_MODE="nccl")[0]
    program(tools / "nvidia-smi", "echo 'No devices were found'; exit 6")
    assert "--editable . " in installer()[0]
    program(tools / "nvidia-smi", "echo 'GPU 0: a card'")
    assert installer() == ["run_mrc.py setup"]  # the extra is there already
    (tools.parent / "checkout/requirements/main.txt").write_text("tensorflow")
    assert "--editable .[cuda]" in installer()[0]


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 error")])
def test_a_skip_fails_in_ci_only(tmp_path, ci, summary):
    (tmp_path / "test_one.py").write_bytes(b"import pytest\ndef test(): pytest.skip('why')")
    (tmp_path / "test_all.py").write_bytes(b"import pytest\npytest.importorskip('not_there')")
    flags = ["-p", "no:schemathesis", "--continue-on-collection-errors"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest", *flags],
        cwd=tmp_path,
        env={**os.environ, "CI": ci, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        encoding="utf-8",
    )
    assert summary in done.stdout
    assert bool(done.returncode) == bool(ci)
