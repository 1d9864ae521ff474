"""Find the NCCL and the CUDA compiler that suit the installed TensorFlow."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from mrc.horovod_build import installed
from mrc.horovod_build.steps import Steps, cache_folder
from mrc_base.errors import UserError
from mrc_base.lock import Lock
from mrc_base.log import log

_CONDA_RELEASE = {12: "12.9"}  # the first whose nvcc accepts GCC 14 is 12.8
_SYSTEM, _SYSTEM_CUDA = Path("/usr"), Path("/usr/local/cuda")


def build_variables(steps: Steps) -> dict[str, str]:
    nccl, cuda = _nccl_home(), _cuda_home(steps)
    # conda keeps headers and libraries under targets/, where Horovod's CMake files do not look.
    roots = [*map(str, cuda.glob("targets/*")), os.environ.get("CMAKE_PREFIX_PATH")]
    return {
        "HOROVOD_GPU_OPERATIONS": "NCCL",
        "HOROVOD_NCCL_HOME": str(nccl),
        "HOROVOD_NCCL_LINK": os.environ.get("HOROVOD_NCCL_LINK", "SHARED"),
        "HOROVOD_CUDA_HOME": str(cuda),
        "CMAKE_PREFIX_PATH": os.pathsep.join(filter(None, roots)),
        # Horovod asks the first nvcc on the PATH which GPUs to compile for.
        "PATH": os.pathsep.join([str(cuda / "bin"), os.environ.get("PATH", os.defpath)]),
    }


def restore_libraries(steps: Steps) -> None:
    """Reinstall TensorFlow's NCCL and cuDNN if PyTorch's, for another CUDA, overwrote them."""
    overwritten = [
        f"{name}=={library.version}"
        for name, library in ((name, installed.package(name)) for name in _libraries())
        if library and not installed.is_whole(library)
    ]
    if overwritten:
        log.info("Restoring what another package overwrote: %s", ", ".join(overwritten))
        steps.pip_install("restore CUDA libraries", "--force-reinstall", "--no-deps", *overwritten)


def _libraries() -> list[str]:
    """List the packages of TensorFlow's `and-cuda` extra."""
    requirements = "\n".join(installed.tensorflow().requires or [])
    return re.findall(r"^nvidia-[\w-]+-cu\d+", requirements, re.MULTILINE)


def _major_version() -> int:
    """Return the CUDA that TensorFlow was built with. Before 2.14, its metadata does not say."""
    for name in _libraries():
        return int(name.rpartition("-cu")[2])
    return 10 if installed.tensorflow().version.startswith("1.") else 11


def _nccl_home() -> Path:
    wheel = installed.package(f"nvidia-nccl-cu{_major_version()}")
    named = os.environ.get("HOROVOD_NCCL_HOME")
    usual = [str(wheel.locate_file("nvidia/nccl"))] if wheel else []
    usual += [os.environ.get("HOROVOD_CUDA_HOME") or str(_SYSTEM_CUDA), str(_SYSTEM)]
    for home in [named] if named else usual:
        if Path(home, "include/nccl.h").is_file():
            return Path(home).absolute()
    if named:
        raise UserError(f"HOROVOD_NCCL_HOME={named} has no include/nccl.h")
    extra = f'pip install "tensorflow[and-cuda]=={installed.tensorflow().version}"'
    raise UserError(
        f"NCCL is missing. Get it with `{extra if _libraries() else 'apt-get install libnccl-dev'}`"
        ", or name yours in HOROVOD_NCCL_HOME."
    )


def _cuda_home(steps: Steps) -> Path:
    named = os.environ.get("HOROVOD_CUDA_HOME")
    if named:
        if not shutil.which(f"{named}/bin/nvcc"):
            raise UserError(f"HOROVOD_CUDA_HOME={named} has no bin/nvcc")
        return Path(named).absolute()

    major = _major_version()
    beside = sorted(_SYSTEM_CUDA.parent.glob(f"cuda-{major}*/bin/nvcc"), reverse=True)
    candidates = map(str, ["nvcc", _SYSTEM_CUDA / "bin/nvcc", *beside])
    for nvcc in filter(None, map(shutil.which, candidates)):
        said = subprocess.run([nvcc, "--version"], capture_output=True, check=False).stdout
        if f"release {major}.".encode() in said:
            return Path(nvcc).resolve().parents[1]

    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda and major in _CONDA_RELEASE:
        return _fetch_compiler(conda, _CONDA_RELEASE[major], steps)
    raise UserError(
        f"there is no nvcc of CUDA {major}, which this TensorFlow was built with. Install that "
        "CUDA toolkit and name it in HOROVOD_CUDA_HOME"
        + (", or install micromamba, and we fetch one." if major in _CONDA_RELEASE else ".")
    )


def _fetch_compiler(conda: str, release: str, steps: Steps) -> Path:
    home = cache_folder() / f"cuda-{release}"
    finished = home / "finished"  # a conda environment cannot be made elsewhere and moved in
    with Lock(Path(f"{home}.lock")):
        if not finished.exists():
            log.info("Fetching the compiler of CUDA %s from conda-forge", release)
            shutil.rmtree(home, ignore_errors=True)
            steps.run(
                "fetch a CUDA compiler",
                *(conda, "create", "--yes", "--prefix", home),
                *("--override-channels", "--channel", "conda-forge"),
                *(f"cuda-nvcc={release}", "cuda-cudart-dev", "cuda-cudart-static"),
            )
            finished.touch()
    return home
