"""A moving average of the weights, which often scores better than the latest ones."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf

from optimizations.state import slot

# Until the decay is reached, the average reaches back over about a tenth of the updates so far.
# So it owes nothing to where it started, and does not lag behind a short run.
_EARLY_UPDATES = 9


class MovingAverage:
    """`variables` holds the averages, under their weights' names. The first update fills them."""

    def __init__(self, weights: Sequence[tf.Variable], decay: float) -> None:
        self._weights, self._decay = weights, decay
        self.variables = {weight.op.name: slot(weight, "average") for weight in weights}

    def update(self, done: tf.Tensor, enabled: tf.Tensor) -> tf.Operation:
        """Average in the current weights if `enabled`. `done` counts the earlier updates."""
        done = tf.cast(done, tf.float32)
        share = tf.maximum(1 - self._decay, _EARLY_UPDATES / (done + _EARLY_UPDATES))
        share = tf.where(enabled, share, 0.0)
        return tf.group(
            [
                average.assign_add((weight.read_value() - average) * share)
                for weight, average in zip(self._weights, self.variables.values())
            ]
        )
