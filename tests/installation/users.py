"""Someone who installs the project in an environment of their own."""

import json
import os
import platform
import shutil
import subprocess

import pytest

from tests.cli import ROOT


class User:
    """Has a folder, a cache of wheels and a shell of their own."""

    def __init__(self, home, venv):
        self.home, self.venv = home, home / venv
        self.variables = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "PATH": os.pathsep.join([f"{self.venv}/bin", f"{home}/bin", os.environ["PATH"]]),
            "XDG_CACHE_HOME": str(home / "cache"),
        }

    def run(self, *words):
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.home,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def use_gcc(self, version):
        conda = shutil.which("micromamba") or pytest.skip("needs micromamba")
        prefix, machine = self.home / "gcc", platform.machine()
        compiler = f"gxx_linux-{'64' if machine == 'x86_64' else machine}={version}"
        self.run(conda, "create", "-qyp", prefix, "--override-channels", "-cconda-forge", compiler)
        self.variables.update(
            CC=f"{prefix}/bin/{machine}-conda-linux-gnu-gcc",
            CXX=f"{prefix}/bin/{machine}-conda-linux-gnu-g++",
            LD_LIBRARY_PATH=f"{prefix}/lib",  # what it builds needs its libstdc++
        )

    def horovod(self):
        """What Horovod says of itself, and its library's bytes, which name the compiler."""
        asking = "import json, mrc.cluster as c; print('@' + json.dumps(c.horovod_build()) + '@')"
        (library,) = self.venv.glob("lib/*/site-packages/horovod/tensorflow/mpi_lib*.so")
        return json.loads(self.run("python", "-c", asking).split("@")[-2]), library.read_bytes()


def python(version):
    found = subprocess.check_output([ROOT / "scripts/find_python.sh", version], encoding="utf-8")
    return found.strip()
