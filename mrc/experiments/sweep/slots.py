"""Share this machine's GPUs and cores among the trials that run at once."""

from __future__ import annotations

import os
from typing import NamedTuple, Sequence

from mrc import machine
from mrc.devices.choice import gpus_for_trials
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.log import log


class Slot(NamedTuple):
    """Without `cores` a trial runs on any, and without `gpu_ids` it chooses as `train` does."""

    cores: Sequence[int]
    gpu_ids: Sequence[int]
    threads: int  # that each rank of the trial may use


def slots_here(settings: Settings, parallel: int, ranks: int) -> list[Slot]:
    gpus = gpus_for_trials(settings, parallel, ranks)
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    threads = settings.threads or machine.threads_per_rank(parallel * ranks)
    return share_out(cores, gpus, parallel, ranks, threads)


def share_out(
    cores: Sequence[int], gpus: Sequence[int], parallel: int, ranks: int, threads: int
) -> list[Slot]:
    if gpus and len(gpus) < parallel * ranks:
        raise UserError(
            f"{parallel} trial(s) at once with {ranks} rank(s) each need {parallel * ranks} GPUs, "
            f"and there are {len(gpus)} to use. Lower --parallel or --np, or name a GPU more than "
            "once in --gpu_ids to share it between trials."
        )
    enough = parallel * ranks * threads <= len(cores)
    if cores and not enough:
        log.warning(f"{parallel * ranks * threads} threads will share {len(cores)} core(s)")
    each = len(cores) // parallel if enough and parallel > 1 else 0
    return [
        Slot(cores[i * each : (i + 1) * each], gpus[i * ranks : (i + 1) * ranks], threads)
        for i in range(parallel)
    ]
