"""Build Horovod for this TensorFlow and install it, so that several workers can train."""

from __future__ import annotations

import argparse
import os

from mrc.nvidia import listed_gpus
from mrc_base.errors import UserError
from mrc_base.log import log

_GPU_MODES = ("auto", "nccl", "cpu")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpu_mode",
        choices=_GPU_MODES,
        help="how GPUs exchange gradients: by NCCL, or through the CPU. auto tries NCCL if the "
        "driver lists a GPU, and warns if that fails (default: MRC_GPU_MODE, else auto)",
    )
    mpi = parser.add_mutually_exclusive_group()
    mpi.add_argument(
        "--mpi",
        action="store_const",
        const=True,
        help="build with MPI as well as Gloo, for mpirun and srun; later builds keep this choice",
    )
    mpi.add_argument(
        "--no_mpi",
        dest="mpi",
        action="store_const",
        const=False,
        help="build with Gloo only, which undoes an earlier --mpi",
    )


def run(arguments: argparse.Namespace) -> int:
    from mrc.commands.doctor.diagnosis import require_tensorflow
    from mrc.horovod_build.install import set_up

    gpu_mode = arguments.gpu_mode or os.environ.get("MRC_GPU_MODE") or "auto"
    if gpu_mode not in _GPU_MODES:
        raise UserError(f"MRC_GPU_MODE must be one of {', '.join(_GPU_MODES)}, not {gpu_mode!r}")
    require_tensorflow()  # Horovod's build imports it too, and reports a failure as CMake's
    log.info("Horovod %s is ready.", set_up(gpu_mode, bool(listed_gpus()), arguments.mpi))
    return 0
