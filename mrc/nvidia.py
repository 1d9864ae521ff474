"""What NVIDIA's driver says of this machine, whatever TensorFlow can make of it."""

from __future__ import annotations

import subprocess

_PATIENCE_SECONDS = 60


def listed_gpus() -> list[str]:
    """A line for each GPU, such as "GPU 0: Tesla T4 (UUID: ...)". Without a driver, none."""
    try:
        listing = subprocess.run(
            ["nvidia-smi", "-L"], capture_output=True, text=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [line for line in listing.stdout.splitlines() if line.startswith("GPU ")]
