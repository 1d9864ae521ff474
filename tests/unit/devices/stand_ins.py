"""GPUs that are not there: an nvidia-smi that lists some, and views of them."""

import os

from mrc.devices.view import View

T4 = "GPU 0: Tesla T4 (UUID: GPU-a)"
_NVIDIA_SMI = """#!/bin/sh
for n in 0 1 2 3; do
    if [ "$1" = -L ]; then echo "GPU $n: Tesla T4 (UUID: GPU-$n)"; else echo 12.0; fi
done
"""


def with_a_driver(folder):
    """The variables for a host with four very new GPUs, none of which TensorFlow can use."""
    (folder / "nvidia-smi").write_text(_NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    return {
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "96,97,98,99",
    }


def view(**changes):
    return View("alpha", [T4], [7.5], None, 1, "2.22.0", True, True, 9)._replace(**changes)
