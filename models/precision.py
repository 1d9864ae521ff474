"""Which floating-point types the graph computes in. Variables are always float32."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import tensorflow.compat.v1 as tf

# On a CPU, bfloat16 speeds up products, whose cost grows with the square of the width, and slows
# down the element-wise ops, whose cost grows with the width. benchmarks/precision.py times both.
# On a Zen 4, a step was 0.99, 1.17 and 1.39 times as fast at widths of 128, 256 and 384.
# Timing the two at each start would make a run's precision, and so its losses, depend on the load.
MIN_HIDDEN_SIZE_FOR_CPU_BFLOAT16 = 256


@dataclass(frozen=True)
class Precision:
    """`dtype` holds activations and their gradients; slow kernels run in `kernel_dtype`.

    The two differ on a CPU without 16-bit arithmetic. Rounding and overflow are then real, but
    the products are not 75 times slower.
    """

    dtype: tf.DType = tf.float32
    kernel_dtype: tf.DType = tf.float32

    @classmethod
    def named(cls, name: str) -> Precision:
        dtype = tf.as_dtype(name)
        return cls(dtype, dtype if _is_native(name) else tf.float32)

    @classmethod
    def on_device(cls, name: str, on_gpu: bool, hidden_size: int) -> Precision:
        """Resolve `name`, which may be "auto", for a session that may use the CPU beside a GPU."""
        if on_gpu:
            return cls.named(fastest_precision(hidden_size) if name == "auto" else name)
        dtype = tf.as_dtype(_fastest_on_cpu(hidden_size) if name == "auto" else name)
        return cls(dtype, dtype if dtype == tf.bfloat16 and _cpu_has_bfloat16() else tf.float32)

    @property
    def is_native(self) -> bool:
        return bool(self.dtype == self.kernel_dtype)

    def matmul(self, left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
        left, right = (tf.cast(tf.cast(x, self.dtype), self.kernel_dtype) for x in (left, right))
        return tf.cast(tf.matmul(left, right, **transposes), self.dtype)


def fastest_precision(hidden_size: int) -> str:
    """Name the precision in which a model of this width trains fastest on this machine."""
    if _gpus():
        capability = _gpu_capability()
        return "bfloat16" if capability >= 8 else "float16" if capability >= 7 else "float32"
    return _fastest_on_cpu(hidden_size)


def _fastest_on_cpu(hidden_size: int) -> str:
    is_wide = hidden_size >= MIN_HIDDEN_SIZE_FOR_CPU_BFLOAT16
    return "bfloat16" if is_wide and _cpu_has_bfloat16() else "float32"


def _is_native(name: str) -> bool:
    if name != "bfloat16":
        return name == "float32" or bool(_gpus())
    return _gpu_capability() >= 8 if _gpus() else _cpu_has_bfloat16()


def _cpu_has_bfloat16() -> bool:
    return _has_bfloat16_kernels() and not _cpu_flags().isdisjoint({"avx512_bf16", "amx_bf16"})


def _has_bfloat16_kernels() -> bool:
    return tuple(int(part) for part in tf.__version__.split(".")[:2]) >= (2, 12)


def _gpus() -> list[tf.config.PhysicalDevice]:
    """List all the host's GPUs, since ranks share one precision, or none if none is visible."""
    devices = tf.config.experimental
    return list(devices.list_physical_devices("GPU")) if devices.get_visible_devices("GPU") else []


def _gpu_capability() -> int:
    """Return the oldest GPU's major compute capability: 7 has fast float16, 8 bfloat16 too."""
    if not _has_bfloat16_kernels():
        return 7
    details = map(tf.config.experimental.get_device_details, _gpus())
    return int(min(gpu.get("compute_capability", (0,))[0] for gpu in details))


def _cpu_flags() -> set[str]:
    cpuinfo = Path("/proc/cpuinfo")
    return set(cpuinfo.read_text("utf-8", "replace").split()) if cpuinfo.exists() else set()
