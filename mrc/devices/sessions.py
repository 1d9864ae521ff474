"""How TensorFlow is set up: the one session config, and op determinism."""

from __future__ import annotations

import os

import numpy as np
import tensorflow.compat.v1 as tf

from mrc_base.errors import UserError
from mrc_base.log import log
from optimizations.compiled import COMPILES_FUNCTIONS

HAS_OP_DETERMINISM = hasattr(tf.config.experimental, "enable_op_determinism")
_VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])


def session_config(
    threads: int | None = None, gpu: int | None = None, xla: bool = False
) -> tf.ConfigProto:
    """Return the config of every session, so that a model gives identical results in all."""
    config = tf.ConfigProto(
        intra_op_parallelism_threads=threads or 0,
        inter_op_parallelism_threads=min(2, threads or 2),
        allow_soft_placement=True,
    )
    if gpu is None:
        config.device_count["GPU"] = 0
        # This pass fuses a product with its bias, which on 2.22 takes 1.6 times as long as the two.
        rewrites = config.graph_options.rewrite_options
        rewrites.remapping = rewrites.OFF if _VERSION > (2, 15) else rewrites.DEFAULT
    else:
        config.gpu_options.allow_growth = True
        config.gpu_options.visible_device_list = str(gpu)
    if xla and not COMPILES_FUNCTIONS:
        config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
    return config


def gpu_memory(threads: int, gpu: int) -> int:
    """Return the bytes that TensorFlow may take on a GPU: nearly all that are free."""
    # A process's first session sizes the thread pools for all later ones.
    with tf.Session(graph=tf.Graph(), config=session_config(threads, gpu)) as session:
        devices = session.list_devices()
    return sum(each.memory_limit_bytes for each in devices if each.device_type == "GPU")


def try_a_product(gpu: int | None) -> None:
    """Check a matrix product on a device. Its input is fed, or the CPU would precompute it."""
    config = session_config(gpu=gpu)
    config.allow_soft_placement = False
    with tf.Graph().as_default(), tf.device("/cpu:0" if gpu is None else "/gpu:0"):
        ones = tf.placeholder(tf.float32, [64, 64])
        with tf.Session(config=config) as session:
            product = session.run(tf.nn.relu(tf.matmul(ones, ones)), {ones: np.ones((64, 64))})
    if (product != 64).any():
        raise ArithmeticError("a product of matrices came out wrong")


def keep_to(gpu: int | None) -> None:
    """Hide the other GPUs from code that queries TensorFlow outside a session, like `Precision`."""
    present = tf.config.experimental.list_physical_devices("GPU")
    if present:
        tf.config.experimental.set_visible_devices([] if gpu is None else [present[gpu]], "GPU")


def make_deterministic(on_gpu: bool) -> None:
    if HAS_OP_DETERMINISM:
        tf.config.experimental.enable_op_determinism()
    elif on_gpu:
        raise UserError(f"--deterministic on a GPU needs TensorFlow 2.8, not {tf.__version__}")
    if not on_gpu:
        products = "TF32 has no effect on a CPU"
    elif os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        products = "TF32 is off"
    else:
        products = (
            "TF32 is on: from compute capability 8, float32 products keep 10 bits of their "
            "inputs, the same in every run. NVIDIA_TF32_OVERRIDE=0 turns it off"
        )
    log.info(f"Ops are deterministic. {products}.")
