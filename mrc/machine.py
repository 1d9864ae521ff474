"""Detect the launcher and the usable cores, and set the environment before TensorFlow loads."""

from __future__ import annotations

import ctypes
import math
import os
import platform
import sys
from pathlib import Path
from typing import Mapping, NamedTuple

from mrc.quiet_import import quieten_import_of

_LAUNCHERS = (  # each with its variables for the rank and the number of copies
    ("horovodrun", "HOROVOD_RANK", "HOROVOD_SIZE"),
    ("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("mpirun", "PMI_RANK", "PMI_SIZE"),
    ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_XLA_FLAGS = (  # for TensorFlow 1, which compiles only by automatic clustering
    "--tf_xla_cpu_global_jit",  # else --xla would do nothing on a CPU
    # Else a shape's first run is not compiled, and it rounds differently from later runs.
    "--tf_xla_enable_lazy_compilation=false",
)
OPEN_PORT = (
    "This Horovod's launcher listens on every interface, with no authentication, even for a job "
    "on one machine. Whoever reaches that port can run code in the ranks."
)


class Launch(NamedTuple):
    launcher: str
    rank: int
    copies: int


def launch() -> Launch:
    """Detect how many copies of this command were started, by what, and which one this is."""
    variables = list(_LAUNCHERS)
    # An sbatch script sees the job's task count too, though it runs once.
    if os.environ.get("ENVIRONMENT") != "BATCH" and "SLURM_PROCID" in os.environ:
        variables.append(("srun", "SLURM_PROCID", "SLURM_NTASKS"))
    for launcher, rank, copies in variables:
        if os.environ.get(copies, "").isdigit():
            return Launch(launcher, int(os.environ.get(rank, 0)), int(os.environ[copies]))
    return Launch("python", 0, 1)


def without_launcher(environment: Mapping[str, str]) -> dict[str, str]:
    """Remove the launcher's variables, so that a rank's child runs as a single process."""
    marks = {name for _, *names in _LAUNCHERS for name in names}
    return {name: value for name, value in environment.items() if name not in marks}


def python_running(code: str) -> list[str]:
    """Return the command that runs `code` in a new interpreter with this one's import path."""
    return [sys.executable, "-c", f"import sys\nsys.path[:] = {sys.path!a}\n{code}"]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_per_rank(local_ranks: int) -> int:
    allowed = usable_cores()
    if allowed < (os.cpu_count() or 1) and launch().launcher in ("mpirun", "srun"):
        return allowed  # these launchers pin each rank to its share
    return max(1, min(allowed, _container_cores() or allowed) // local_ranks)


def prepare_for_tensorflow() -> None:
    """Set what TensorFlow and Horovod read as they load. The user's own values win."""
    defaults = {
        "TF_CPP_MIN_LOG_LEVEL": "3",
        # Ranks wait while rank 0 downloads, scores or saves. A dead rank is noticed at once.
        "HOROVOD_GLOO_TIMEOUT_SECONDS": "3600",
        "HOROVOD_STALL_CHECK_DISABLE": "1",
        # Fusing whichever buckets happen to be ready would change the last bits of their sums.
        "HOROVOD_DISABLE_GROUP_FUSION": "1",
    }
    if platform.machine() == "x86_64":
        defaults["TF_ENABLE_ONEDNN_OPTS"] = "1"  # TensorFlow leaves it off on older processors
    for name, value in defaults.items():
        os.environ.setdefault(name, value)

    own = os.environ.get("TF_XLA_FLAGS", "")
    lacking = [flag for flag in _XLA_FLAGS if flag.partition("=")[0] not in own]
    os.environ["TF_XLA_FLAGS"] = " ".join([*lacking, own]).strip()
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
        quieten_import_of("tensorflow")


def release_free_memory() -> None:
    """Return malloc's free pages to the system. Tensors come from a pool that cannot use them."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it
    if trim:
        trim(0)


def _container_cores() -> int | None:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text("ascii").split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # no such file, or a quota of "max"
        return None
