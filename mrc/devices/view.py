"""Detect the GPUs that the driver lists to this process, and those that TensorFlow can use."""

from __future__ import annotations

import os
import platform
from importlib.util import find_spec
from typing import NamedTuple, Sequence

from mrc import nvidia


class View(NamedTuple):
    host: str
    listed: Sequence[str]  # by the driver, each with its UUID
    capabilities: Sequence[float]
    visible: str | None  # CUDA_VISIBLE_DEVICES
    usable: int  # how many TensorFlow can use
    tensorflow: str  # its version
    built_with_cuda: bool
    has_cuda_libraries: bool  # those that pip installs
    newest_kernels: int  # the major compute capability

    @property
    def names(self) -> list[str]:
        """The kinds of GPU that are listed."""
        return sorted({line.partition(": ")[2].partition(" (UUID")[0] for line in self.listed})

    @property
    def hidden(self) -> bool:
        return self.visible is not None and self.visible.strip() in ("", "-1", "NoDevFiles")

    @property
    def offered(self) -> int:
        """How many GPUs there are to train on, or would be if TensorFlow could use them."""
        if self.usable or self.hidden:
            return self.usable
        return min(len(self.listed), len(self.visible.split(",") if self.visible else self.listed))

    def shares_gpus_with(self, other: View) -> bool:
        """Check whether two ranks see the same GPUs. Slurm may give each rank its own."""
        return (self.host, self.listed, self.visible) == (other.host, other.listed, other.visible)


def look() -> View:
    import tensorflow.compat.v1 as tf  # not at the top: `doctor` reads views, and must outlive it

    listed = nvidia.listed_gpus()
    return View(
        host=platform.node(),
        listed=listed,
        capabilities=nvidia.capabilities() if listed else [],
        visible=os.environ.get("CUDA_VISIBLE_DEVICES"),
        usable=len(tf.config.experimental.list_physical_devices("GPU")),
        tensorflow=tf.__version__,
        built_with_cuda=bool(tf.test.is_built_with_cuda()),
        has_cuda_libraries=bool(find_spec("nvidia") and find_spec("nvidia.cudnn")),
        newest_kernels=_newest_kernels(tf.__version__),
    )


def hidden_by_program() -> bool:
    """Whether this process has told TensorFlow to keep off the GPUs that it could use."""
    import tensorflow.compat.v1 as tf

    devices = tf.config.experimental
    return bool(devices.list_physical_devices("GPU")) and not devices.get_visible_devices("GPU")


def _newest_kernels(version: str) -> int:
    """Return the newest compute capability, as read from the wheels of 1.15, 2.15 and 2.22."""
    major, minor = map(int, version.split(".")[:2])
    return 7 if major == 1 else 8 if minor <= 15 else 9
