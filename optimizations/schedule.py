"""The learning rate at each step."""

from __future__ import annotations

from typing import NamedTuple

import tensorflow.compat.v1 as tf


class Decay(NamedTuple):
    """A polynomial fall. The default is a straight line to 0."""

    power: float = 1.0
    end: float = 0.0


def warm_up_then_decay(
    peak: float, done: tf.Tensor, warmup: int, total: int, decay: Decay
) -> tf.Tensor:
    """The rate once `done` steps are done: linearly up from 0 to `peak`, then down."""
    done = tf.cast(done, tf.float32)
    left = tf.maximum(total - done, 0.0) / max(total - warmup, 1)
    falling = decay.end + (peak - decay.end) * left**decay.power
    return tf.where(done < warmup, peak * (done / max(warmup, 1)), falling)
