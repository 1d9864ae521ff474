"""The optimiser's own variables."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf


def scalar(name: str, value: float, dtype: tf.DType, also_in: Sequence[str] = ()) -> tf.Variable:
    """A number that, fetched beside the op that updates it, gives the updated value.

    A resource variable would usually give the stale one.
    """
    collections = [tf.GraphKeys.GLOBAL_VARIABLES, *also_in]
    return tf.Variable(
        value, name=name, dtype=dtype, trainable=False, collections=collections, use_resource=False
    )


def step_counters() -> list[tf.Variable]:
    """Our own, and after it the graph's global step if that is of the kind that reads stale."""
    existing = tf.train.get_global_step()
    if existing is None:
        return [scalar("global_step", 0, tf.int64, also_in=[tf.GraphKeys.GLOBAL_STEP])]
    return [scalar("updates", 0, tf.int64), existing] if is_resource(existing) else [existing]


def slot(variable: tf.Variable, name: str) -> tf.Variable:
    """Zeros shaped like `variable`, saved and broadcast with it."""
    return tf.Variable(
        tf.zeros(variable.shape),
        name=f"{variable.op.name}/{name}",
        trainable=False,
        use_resource=is_resource(variable),
    )


def is_resource(variable: tf.Variable) -> bool:
    """Our weights are, but a classic script's own may be of TensorFlow 1's older kind."""
    return hasattr(variable, "handle")
