"""Operations whose gradients are written out: TensorFlow's own take twice the passes over memory.

Each returns its value and its gradient function, for `with_gradient`.
"""

from __future__ import annotations

import math
from typing import Callable, Tuple

import tensorflow.compat.v1 as tf

from models.custom_gradient import Gradient
from models.precision import Precision

Differentiated = Tuple[tf.Tensor, Gradient]


def gelu(x: tf.Tensor) -> Differentiated:
    scaled = x * math.sqrt(0.5)
    cdf = (tf.math.erf(scaled) + 1.0) * 0.5

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        with tf.control_dependencies([upstream]):  # else it runs early and is held in memory
            density = tf.exp(tf.square(x) * -0.5 - math.log(2 * math.pi) / 2)
        return [(density * x + cdf) * upstream]

    return cdf * x, gradient


def normalise(x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float) -> Differentiated:
    """Layer normalisation of [T, H]."""
    centred = x - _row_mean(x)
    scale = tf.rsqrt(_row_mean(tf.square(centred)) + epsilon)
    normed = centred * scale

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        to_normed = upstream * gamma
        along = normed * _row_mean(to_normed * normed)
        to_x = (to_normed - along - _row_mean(to_normed)) * scale
        return [to_x, _column_sum(upstream * normed), _column_sum(upstream)]

    return tf.nn.bias_add(normed * gamma, beta), gradient


def attention(
    query: tf.Tensor,
    key: tf.Tensor,
    value: tf.Tensor,
    penalty: tf.Tensor,
    drop: Callable[[tf.Tensor], tf.Tensor],
    precision: Precision,
) -> Differentiated:
    """Attention over [B, N, L, D]. `penalty` is added to the scores, and `drop` zeroes weights."""
    scores = precision.matmul(query, key, transpose_b=True) + penalty  # [B, N, L, L]
    weights = tf.cast(tf.nn.softmax(tf.cast(scores, precision.kernel_dtype)), scores.dtype)
    kept = drop(weights)
    context = precision.matmul(kept, value)

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        # The softmax's sum over L keys equals this one over D values.
        total = tf.reduce_sum(tf.cast(upstream, tf.float32) * tf.cast(context, tf.float32), 3, True)
        to_kept = precision.matmul(upstream, value, transpose_b=True)
        to_scores = to_kept * kept - weights * tf.cast(total, weights.dtype)
        return [
            precision.matmul(to_scores, key),
            precision.matmul(to_scores, query, transpose_a=True),
            precision.matmul(kept, upstream, transpose_a=True),
        ]

    return context, gradient


def take_rows(x: tf.Tensor, rows: tf.Tensor) -> Differentiated:
    """`tf.gather`, but with a dense gradient."""

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        spread = tf.unsorted_segment_sum(tf.cast(upstream, tf.float32), rows, tf.shape(x)[0])
        return [tf.cast(spread, x.dtype)]

    return tf.gather(x, rows), gradient


def _row_mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(x, axis=1, keepdims=True)


def _column_sum(x: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.BiasAddGrad(out_backprop=x)  # three times as fast as reduce_sum
