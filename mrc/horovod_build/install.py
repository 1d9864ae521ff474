"""Give this environment a Horovod that loads, building one only if no kept wheel does."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Callable

from mrc.horovod_build import cuda, installed
from mrc.horovod_build.steps import Steps, cache_folder
from mrc.horovod_build.wheel import Recipe, build_wheel
from mrc.machine import python_running
from mrc_base.errors import UserError
from mrc_base.lock import Lock
from mrc_base.log import log

_NEEDED_TO_RUN = ("cloudpickle", "packaging", "psutil", "PyYAML")
_LOAD = """
from mrc.cluster import horovod_build
if not horovod_build()["loopback"]:
    sys.exit("error: the Horovod that Python finds is not ours, and listens on every interface")
"""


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
                "Once that is without_surrogates, run `run-mrc setup --gpu_mode nccl`.",
                error,
            )
    return _install(Recipe(nccl=False, mpi=mpi))


def _install(recipe: Recipe) -> str:
    key = recipe.key()
    kept = cache_folder() / "horovod" / key
    kept.parent.mkdir(parents=True, exist_ok=True)
    steps = Steps(kept.with_name(f"{key}.log"))
    with _lock(kept.with_name(f"{key}.lock")):
        if not all(map(installed.package, _NEEDED_TO_RUN)):
            steps.pip_install("install what Horovod imports", *_NEEDED_TO_RUN)
        if installed.horovod_key() == key and _succeeds(_check_loading, steps):
            return key
        if kept.is_dir() and _succeeds(_install_kept, kept, steps):
            return key
        build_wheel(recipe, kept, steps)
        _install_kept(kept, steps)
        return key


def _lock(path: Path) -> Lock:
    try:
        return Lock(path, wait=False)
    except BlockingIOError:
        log.info("Waiting for another set-up to release %s", path)
        return Lock(path)


def _install_kept(kept: Path, steps: Steps) -> None:
    log.info("Installing Horovod %s", kept.name)
    steps.pip_install("install Horovod", "--force-reinstall", "--no-deps", *kept.glob("*.whl"))
    _check_loading(steps)


def _check_loading(steps: Steps) -> None:
    """In a child, since a library built for another TensorFlow can crash the process."""
    steps.run("load Horovod", *python_running(_LOAD))


def _succeeds(step: Callable[..., None], *arguments: object) -> bool:
    try:
        step(*arguments)
    except UserError as error:
        log.info("Trying anew, since we %s", error)
        return False
    return True
