"""Compile Horovod into a wheel, and name the wheel by all that it depends on."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from mrc.horovod_build import cuda, edits, installed
from mrc.horovod_build.source import VERSION, fetch_source
from mrc.horovod_build.steps import PIP, Steps
from mrc_base.errors import UserError
from mrc_base.files import atomic_path
from mrc_base.log import log

# These go in a folder of their own, so that the user's environment keeps its versions.
_TOOLS = ("cmake>=3.25,<5", "ninja>=1.11", "setuptools>=64,<80", "wheel>=0.42")
_MOST_COMPILERS = 8  # each can take a gigabyte


class Recipe(NamedTuple):
    nccl: bool
    mpi: bool

    def key(self) -> str:
        parts = (
            VERSION,
            "python{}.{}".format(*sys.version_info),
            "tensorflow" + installed.tensorflow().version.replace("+", "_"),
            platform.machine(),
            "nccl" if self.nccl else "cpu",
            "mpi" if self.mpi else "gloo",
            "edits" + edits.fingerprint(),
        )
        return "-".join(parts)


def build_wheel(recipe: Recipe, kept: Path, steps: Steps) -> None:
    """Leave the wheel in the folder `kept`, which appears whole or not at all."""
    variables = _variables(recipe)
    if recipe.nccl:
        variables.update(cuda.build_variables(steps))
    log.info("Building Horovod, once. This takes some minutes (log: %s)", steps.log_file)
    with tempfile.TemporaryDirectory(prefix="horovod-") as scratch:
        tools = Path(scratch, "tools")
        steps.pip_install("install CMake and Ninja", "--target", tools, "--no-compile", *_TOOLS)
        for name, first in (("PATH", tools / "bin"), ("PYTHONPATH", tools)):
            variables[name] = os.pathsep.join(filter(None, [str(first), variables.get(name)]))
        source = fetch_source(Path(scratch), steps, variables)
        edits.apply_edits(source)
        with atomic_path(kept) as draft:
            steps.run(
                "compile Horovod",
                *(*PIP, "wheel", "--verbose", "--no-build-isolation", "--no-deps"),
                *("--no-cache-dir", "--wheel-dir", draft, source),
                variables=variables,
            )


def _variables(recipe: Recipe) -> dict[str, str]:
    compiler = (os.environ.get("CXX", "").split() or ["c++"])[0]
    if not shutil.which(compiler):
        raise UserError(
            f"building Horovod needs a C++ compiler, and {compiler} is missing. "
            "On Debian or Ubuntu: sudo apt-get install g++"
        )
    if recipe.mpi and not shutil.which("mpicxx"):
        raise UserError(
            "--mpi needs an MPI, and mpicxx is missing. "
            "On Debian or Ubuntu: sudo apt-get install libopenmpi-dev"
        )
    # Choices left in the user's shell would make a wheel that its key does not describe.
    choices = ("HOROVOD_WITH", "HOROVOD_GPU", "HOROVOD_CPU_OPERATIONS", "HOROVOD_SKIP_COMPILE")
    return {
        "CMAKE_BUILD_PARALLEL_LEVEL": str(min(os.cpu_count() or 1, _MOST_COMPILERS)),
        **{name: value for name, value in os.environ.items() if not name.startswith(choices)},
        "CMAKE_GENERATOR": "Ninja",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # else CMake 4 refuses the bundled projects
        "HOROVOD_WITH_TENSORFLOW": "1",
        "HOROVOD_WITH_GLOO": "1",
        "HOROVOD_WITH_MPI" if recipe.mpi else "HOROVOD_WITHOUT_MPI": "1",
        "HOROVOD_WITHOUT_PYTORCH": "1",
        "HOROVOD_WITHOUT_MXNET": "1",
        "HOROVOD_WITHOUT_NVTX": "1",  # a profiler's marks, taken from whichever CUDA is found
    }
