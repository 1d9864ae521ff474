"""What NVIDIA's driver says of this machine, whatever TensorFlow can make of it."""

from __future__ import annotations

import re
import subprocess

_PATIENCE_SECONDS = 60


def listed_gpus() -> list[str]:
    """A line for each GPU, such as "GPU 0: Tesla T4 (UUID: ...)". Without a driver, none."""
    return [line for line in _ask("-L") if line.startswith("GPU ")]


def capabilities() -> list[float]:
    """Each GPU's compute capability. A driver from before 2022 does not tell."""
    lines = _ask("--query-gpu=compute_cap", "--format=csv,noheader")
    return [float(line) for line in lines if re.fullmatch(r"\d+\.\d", line)]


def _ask(*flags: str) -> list[str]:
    try:
        answer = subprocess.run(
            ["nvidia-smi", *flags], capture_output=True, text=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [line.strip() for line in answer.stdout.splitlines()]
