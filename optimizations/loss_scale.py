"""The factor that keeps small float16 gradients from vanishing."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from optimizations.state import assign_scalar, scalar

DEFAULT_SCALE = 2.0**15
LOWEST_SCALE = 1.0
HIGHEST_SCALE = 2.0**100  # doubling must never reach infinity, which halving cannot undo


class LossScale:
    """Halves on an overflow and doubles after `period` clean steps; with no period, stays put."""

    def __init__(self, initial: float, period: int | None, compiled: bool) -> None:
        self.value = scalar("loss_scale", float(initial), tf.float32, compiled)
        self._clean_steps = scalar("clean_steps", 0, tf.int64, compiled)
        self._period = period

    def update(self, clean: tf.Tensor) -> tf.Tensor:
        """Store the scale for the next step, and return it."""
        if self._period is None:
            return tf.identity(self.value)
        streak = (self._clean_steps + 1) * tf.cast(clean, tf.int64)
        doubles = streak >= self._period
        factor = tf.where(clean, tf.where(doubles, 2.0, 1.0), 0.5)
        scale = tf.clip_by_value(self.value * factor, LOWEST_SCALE, HIGHEST_SCALE)
        streak *= tf.cast(~doubles, tf.int64)
        stored = [assign_scalar(self.value, scale), assign_scalar(self._clean_steps, streak)]
        with tf.control_dependencies(stored):
            return tf.identity(scale)
