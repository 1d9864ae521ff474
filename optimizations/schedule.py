"""The learning rate at each step."""

from __future__ import annotations

from typing import NamedTuple

import tensorflow.compat.v1 as tf


class Decay(NamedTuple):
    """A polynomial fall. The default is a straight line to 0."""

    power: float = 1.0
    end: float = 0.0


def warm_up_then_decay(
    peak: float, done: tf.Tensor, warmup: int | tf.Tensor, total: int | tf.Tensor, decay: Decay
) -> tf.Tensor:
    """Return the rate after `done` steps: linearly up from 0 to `peak`, then down."""
    done, warmup, total = (tf.cast(steps, tf.float32) for steps in (done, warmup, total))
    left = tf.maximum(total - done, 0.0) / tf.maximum(total - warmup, 1.0)
    falling = decay.end + (peak - decay.end) * left**decay.power
    return tf.where(done < warmup, peak * (done / tf.maximum(warmup, 1.0)), falling)
