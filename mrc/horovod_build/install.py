"""Install a Horovod that loads: from a cached wheel, or else fetched, edited and compiled."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Callable, Mapping, NamedTuple

from mrc.horovod_build import cuda, edits, installed
from mrc.horovod_build.steps import PIP, Steps, cache_folder
from mrc.machine import python_running
from mrc_base.errors import UserError
from mrc_base.files import atomic_path
from mrc_base.lock import Lock
from mrc_base.log import log

_NEEDED_TO_RUN = ("cloudpickle", "packaging", "psutil", "PyYAML")
_LOAD = """
from mrc.cluster import horovod_build
if not horovod_build()["loopback"]:
    sys.exit("error: the Horovod that Python finds is not ours, and listens on every interface")
"""

# These go in a folder of their own, so that the user's environment keeps its versions.
_TOOLS = ("cmake>=3.25,<5", "ninja>=1.11", "setuptools>=64,<80", "wheel>=0.42")
_MOST_COMPILERS = 8  # each can take a gigabyte

VERSION = "0.28.1"
SHA256 = "92a43f5a94c43907a56805bad15f19700c62ffc83b7ca483f9e104e229f67ef0"


def set_up(gpu_mode: str, gpus_listed: bool, mpi: bool | None) -> str:
    """Return the installed wheel's key. With `mpi` None, an earlier choice of MPI stands."""
    if not installed.package("pip"):
        raise UserError(f"this needs pip. Add it with: {sys.executable} -m ensurepip")
    if mpi is None:
        mpi = "-mpi-edits" in installed.horovod_key()
    cuda.restore_libraries(Steps(cache_folder() / "horovod" / "cuda-libraries.log"))
    if gpu_mode == "nccl" or (gpu_mode == "auto" and gpus_listed):
        try:
            return _install(Recipe(nccl=True, mpi=mpi))
        except UserError as error:
            if gpu_mode == "nccl":
                raise
            log.warning(
                "there is a GPU, but Horovod gets no NCCL, so gradients will pass through the "
                "CPU, which is slower. The cause: %s\n"
                "Once that is fixed, run `run-mrc setup --gpu_mode nccl`.",
                error,
            )
    return _install(Recipe(nccl=False, mpi=mpi))


def _install(recipe: Recipe) -> str:
    key = recipe.key()
    cached = cache_folder() / "horovod" / key
    cached.parent.mkdir(parents=True, exist_ok=True)
    steps = Steps(cached.with_name(f"{key}.log"))
    with _lock(cached.with_name(f"{key}.lock")):
        if not all(map(installed.package, _NEEDED_TO_RUN)):
            steps.pip_install("install what Horovod imports", *_NEEDED_TO_RUN)
        if installed.horovod_key() == key and _succeeds(_check_loading, steps):
            return key
        if cached.is_dir() and _succeeds(_install_cached, cached, steps):
            return key
        build_wheel(recipe, cached, steps)
        _install_cached(cached, steps)
        return key


def _lock(path: Path) -> Lock:
    try:
        return Lock(path, wait=False)
    except BlockingIOError:
        log.info("Waiting for another set-up to release %s", path)
        return Lock(path)


def _install_cached(cached: Path, steps: Steps) -> None:
    log.info("Installing Horovod %s", cached.name)
    steps.pip_install("install Horovod", "--force-reinstall", "--no-deps", *cached.glob("*.whl"))
    _check_loading(steps)


def _check_loading(steps: Steps) -> None:
    """Load Horovod in a child, since a library built for another TensorFlow can crash."""
    steps.run("load Horovod", *python_running(_LOAD))


def _succeeds(step: Callable[..., None], *arguments: object) -> bool:
    try:
        step(*arguments)
    except UserError as error:
        log.info("Trying again, since we %s", error)
        return False
    return True


class Recipe(NamedTuple):
    nccl: bool
    mpi: bool

    def key(self) -> str:
        """Name the wheel by all that it depends on."""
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


def build_wheel(recipe: Recipe, cached: Path, steps: Steps) -> None:
    """Compile the wheel into the folder `cached`, which is created atomically."""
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
        with atomic_path(cached) as draft:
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


def fetch_source(folder: Path, steps: Steps, variables: Mapping[str, str] | None = None) -> Path:
    # pip runs the setup.py of what it downloads. Given the hash, it checks that first.
    """Download Horovod's source through pip, so that the user's mirror and certificates apply."""
    wanted = folder / "source.txt"
    wanted.write_text(f"horovod=={VERSION} --hash=sha256:{SHA256}\n", "ascii")
    steps.run(
        "fetch Horovod's source",
        *(*PIP, "download", "--require-hashes", "--requirement", wanted, "--dest", folder),
        *("--no-deps", "--no-binary", "horovod", "--no-build-isolation"),
        variables=variables,
    )
    with tarfile.open(folder / f"horovod-{VERSION}.tar.gz") as archive:
        archive.extraction_filter = lambda member, _: member  # the hash vouches for it
        archive.extractall(folder)
    return folder / f"horovod-{VERSION}"
