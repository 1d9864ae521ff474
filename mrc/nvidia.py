"""Ask NVIDIA's driver about this machine's GPUs, without TensorFlow."""

from __future__ import annotations

import re
import subprocess

_TIMEOUT_SECONDS = 60


def listed_gpus() -> list[str]:
    """Return a line for each GPU, such as "GPU 0: Tesla T4 (UUID: ...)", if any."""
    return [line for line in _nvidia_smi("-L") if line.startswith("GPU ")]


def capabilities() -> list[float]:
    """Return each GPU's compute capability. A driver from before 2022 reports none."""
    lines = _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader")
    return [float(line) for line in lines if re.fullmatch(r"\d+\.\d", line)]


def _nvidia_smi(*flags: str) -> list[str]:
    try:
        answer = subprocess.run(
            ["nvidia-smi", *flags], capture_output=True, text=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [line.strip() for line in answer.stdout.splitlines()]
