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


def global_step() -> tf.Variable:
    existing = tf.train.get_global_step()
    if existing is not None:
        return existing
    return scalar("global_step", 0, tf.int64, also_in=[tf.GraphKeys.GLOBAL_STEP])


def slot(variable: tf.Variable, name: str) -> tf.Variable:
    """Zeros shaped like `variable`, saved and broadcast with it."""
    zeros = tf.zeros(variable.shape)
    return tf.Variable(zeros, name=f"{variable.op.name}/{name}", trainable=False, use_resource=True)
