"""Someone who installs the project in an environment of their own."""

import json
import os
import platform
import shutil
import subprocess

import pytest

from tests.cli import ROOT

# The `make` that started these tests would hand its ARGS on to the user's.
_NOT_INHERITED = ("PYTHONPATH", "ARGS", "MAKEFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "MFLAGS")


class User:
    """Has a folder and a shell of their own, and a cache of wheels unless one is given."""

    def __init__(self, home, venv, cache=None):
        self.home, self.venv = home, home / venv
        self.variables = {
            **{name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
            "PATH": os.pathsep.join([f"{self.venv}/bin", f"{home}/bin", os.environ["PATH"]]),
            "XDG_CACHE_HOME": str(cache or home / "cache"),
        }

    def run(self, *words, expect=0, **variables):
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.home,
            env={**self.variables, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == expect, done.stdout
        return done.stdout

    def horovod(self):
        """What Horovod says of itself, and its library's bytes, which name the compiler."""
        asking = "import json, mrc.cluster as c; print('@' + json.dumps(c.horovod_build()) + '@')"
        (library,) = self.venv.glob("lib/*/site-packages/horovod/tensorflow/mpi_lib*.so")
        return json.loads(self.run("python", "-c", asking).split("@")[-2]), library.read_bytes()


def gcc(version, prefix):
    """Install that GCC into `prefix`, and return the variables that make a build use it."""
    conda = shutil.which("micromamba") or pytest.skip("needs micromamba")
    machine = platform.machine()
    compiler = f"gxx_linux-{'64' if machine == 'x86_64' else machine}={version}"
    create = [conda, "create", "-qyp", prefix, "--override-channels", "-cconda-forge", compiler]
    subprocess.run(create, check=True)
    return {
        "CC": f"{prefix}/bin/{machine}-conda-linux-gnu-gcc",
        "CXX": f"{prefix}/bin/{machine}-conda-linux-gnu-g++",
        "LD_LIBRARY_PATH": f"{prefix}/lib",  # what it builds needs its libstdc++
    }


def python(version):
    found = subprocess.check_output([ROOT / "scripts/find_python.sh", version], encoding="utf-8")
    return found.strip()
