"""Ops with custom gradients, which make half as many passes over memory as TensorFlow's own.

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


def gelu_by_tanh(x: tf.Tensor) -> Differentiated:
    """Compute GELU's tanh approximation with a sigmoid, which takes fewer passes."""
    linear = 2 * math.sqrt(2 / math.pi)
    cubic = 0.044715 * linear
    gate = tf.sigmoid((tf.square(x) * cubic + linear) * x)

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        with tf.control_dependencies([upstream]):
            steepness = (x * x * (3 * cubic) + linear) * x
        return [(tf.raw_ops.SigmoidGrad(y=gate, dy=steepness) + gate) * upstream]

    return gate * x, gradient


def layer_norm(x: tf.Tensor, gamma: tf.Tensor, *beta: tf.Tensor, epsilon: float) -> Differentiated:
    """Normalise each row of [T, H]. `beta` is optional."""
    centred = x - _row_mean(x)
    scale = tf.rsqrt(_row_mean(tf.square(centred)) + epsilon)
    normed = centred * scale

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        to_normed = upstream * gamma
        along = normed * _row_mean(to_normed * normed)
        to_x = (to_normed - along - _row_mean(to_normed)) * scale
        return [to_x, _column_sum(upstream * normed), *(_column_sum(upstream) for _ in beta)]

    return tf.nn.bias_add(normed * gamma, *beta) if beta else normed * gamma, gradient


def attention(
    query: tf.Tensor,
    key: tf.Tensor,
    value: tf.Tensor,
    *biases: tf.Tensor,
    penalty: tf.Tensor,
    drop: Callable[[tf.Tensor], tf.Tensor],
    precision: Precision,
) -> Differentiated:
    """Compute dot-product attention over [B, N, L, D]. `drop` applies dropout to the weights.

    `biases`, each [B, N, L, L], and the mask `penalty` are added to the scores. Only `biases` get
    gradients.
    """
    scores = sum(biases, precision.matmul(query, key, transpose_b=True)) + penalty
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
            *[to_scores] * len(biases),
        ]

    return context, gradient


def rotate(x: tf.Tensor, cos: tf.Tensor, sin: tf.Tensor) -> Differentiated:
    """Apply rotary position embeddings, pairing element i of the last axis with i + D / 2."""

    def swapped(vectors: tf.Tensor) -> tf.Tensor:
        halves = tf.reshape(vectors, [-1, 2, x.shape.as_list()[-1] // 2])
        return tf.reshape(tf.gather(halves, [1, 0], axis=1), tf.shape(vectors))

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        return [upstream * cos - swapped(upstream) * sin]

    return x * cos + swapped(x) * sin, gradient


def unskew(x: tf.Tensor) -> Differentiated:
    """Shift [B, N, L, 2L] relative scores into [B, N, L, L], whose [i, j] is x's [i, L + j - i].

    Reshaping to rows one element shorter shifts each row by one more than the last. That copies
    whole runs of memory, where a gather would move one element at a time.
    """
    batch, heads, length, width = tf.unstack(tf.shape(x), 4)
    count = batch * heads  # sizes are spelt out, since tf2onnx mistakes a slice's -1
    flat = tf.slice(tf.reshape(x, [count, -1]), [0, length], [count, length * (width - 1)])
    square = tf.slice(tf.reshape(flat, [-1, width - 1]), [0, 0], [count * length, length])

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        with tf.control_dependencies([upstream]):
            after = tf.zeros([count * length, length - 1], x.dtype)
        rows = tf.concat([tf.reshape(upstream, [-1, length]), after], 1)
        whole = tf.concat([tf.zeros([count, length], x.dtype), tf.reshape(rows, [count, -1])], 1)
        return [tf.reshape(whole, [batch, heads, length, width])]

    return tf.reshape(square, [batch, heads, length, length]), gradient


def take_rows(x: tf.Tensor, rows: tf.Tensor) -> Differentiated:
    """Gather rows like `tf.gather`, but with a dense gradient."""

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        spread = tf.unsorted_segment_sum(tf.cast(upstream, tf.float32), rows, tf.shape(x)[0])
        return [tf.cast(spread, x.dtype)]

    return tf.gather(x, rows), gradient


def _row_mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(x, axis=1, keepdims=True)


def _column_sum(x: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.BiasAddGrad(out_backprop=x)  # three times as fast as reduce_sum
