"""The learning rate at each step."""

from __future__ import annotations

import tensorflow.compat.v1 as tf


def warm_up_then_decay(peak: float, done: tf.Tensor, warmup: int, total: int) -> tf.Tensor:
    """The rate once `done` steps are done: linearly up from 0 to `peak`, then down to 0."""
    done = tf.cast(done, tf.float32)
    climbing = done / max(warmup, 1)
    falling = tf.maximum(total - done, 0.0) / max(total - warmup, 1)
    return peak * tf.where(done < warmup, climbing, falling)
