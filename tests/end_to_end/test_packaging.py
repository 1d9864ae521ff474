"""The wheel, installed away from the checkout, is the whole product."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.cli import ROOT

PACKAGES = [marker.parent.name for marker in ROOT.glob("*/py.typed")]


def call(*words, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, capture_output=True, encoding="utf-8", env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_of_packages(root):
    paths = (path for package in PACKAGES for path in (root / package).rglob("*"))
    return {
        path.relative_to(root).as_posix()
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    # Built from a copy: setuptools would leave build/ in the checkout, and pack its stale files.
    source = tmp_path_factory.mktemp("wheel") / "source"
    made_here = (".*", "*.egg-info", "build", "data", "mrc-*", "origin_data", "runs")
    patterns = shutil.ignore_patterns(*made_here)
    shutil.copytree(ROOT, source, ignore=lambda *at: patterns(*at) if Path(at[0]) == ROOT else ())
    options = ("--no-index", "--no-deps", "--no-build-isolation")
    call(sys.executable, "-m", "pip", "wheel", *options, source, cwd=source.parent)
    (built,) = source.parent.glob("*.whl")
    return built


def test_the_wheel_holds_the_packages_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == files_of_packages(ROOT)


def test_the_installed_command_trains(wheel, tmp_path):
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    (site,) = home.glob("lib/python*/site-packages")
    # Borrows TensorFlow and the rest. The checkout's editable install does not come along,
    # since Python reads no .pth files in a folder that is added like this.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    python = home / "bin" / "python"
    install = (python, "-m", "pip", "install", "--no-index")
    call(*install, "--no-deps", "--ignore-installed", wheel)
    call(*install, "--dry-run", "run-mrc")  # fails if what is borrowed breaks our bounds

    imported = call(python, "-c", "import mrc; print(mrc.__file__)", cwd=tmp_path)
    assert site in Path(imported.strip()).parents
    arguments = ("--task", "drcd", "--max_steps", "2", "--seed", "1")
    call(home / "bin" / "run-mrc", *arguments, cwd=tmp_path, timeout=600)
    assert len(list(tmp_path.glob("runs/drcd/*/seed_1/best/model.safetensors"))) == 1
