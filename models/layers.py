"""The small parts of the graph. Each that has variables opens one scope, named as Google's is."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass
from typing import Callable, Sequence

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.precision import Precision


@dataclass(frozen=True)
class Mode:
    """How one copy of the network computes. Without a `dropout_seed` (int64 [2]) none drops out."""

    precision: Precision = Precision()
    dropout_seed: tf.Tensor | None = None
    recompute: bool = False


def weight(name: str, shape: Sequence[int], config: BertConfig) -> tf.Variable:
    # Seeded by name, a new weight does not depend on what else the graph holds.
    seed = None if tf.get_default_graph().seed is None else _scoped_number(name)
    normal = tf.truncated_normal_initializer(stddev=config.initializer_range, seed=seed)
    return tf.get_variable(name, shape, initializer=normal)


def bias(name: str, size: int, value: float = 0.0) -> tf.Variable:
    return tf.get_variable(name, [size], initializer=tf.constant_initializer(value))


def dense(
    x: tf.Tensor, scopes: Sequence[str], units: int, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """[T, width] to [T, len(scopes) * units]: one product serves the layers of all `scopes`."""
    kernels, biases = [], []
    for scope in scopes:
        with tf.variable_scope(scope):
            kernels.append(weight("kernel", [x.shape.as_list()[-1], units], config))
            biases.append(bias("bias", units))
    product = mode.precision.matmul(x, tf.concat(kernels, axis=1))
    return tf.nn.bias_add(product, tf.cast(tf.concat(biases, axis=0), x.dtype))


def layer_norm(x: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Normalise [T, width] in float32, since variances overflow float16."""
    with tf.variable_scope("LayerNorm"):
        gamma, beta = bias("gamma", config.hidden_size, 1.0), bias("beta", config.hidden_size)
        x = tf.cast(x, tf.float32)
        centred = x - tf.reduce_mean(x, axis=1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
        normed = centred * tf.rsqrt(variance + config.layer_norm_eps)
        return tf.cast(tf.nn.bias_add(normed * gamma, beta), mode.precision.dtype)


def activation(x: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    function = _ACTIVATIONS[config.hidden_act]
    return tf.cast(function(tf.cast(x, mode.precision.kernel_dtype)), x.dtype)


def dropout(x: tf.Tensor, rate: float, mode: Mode) -> tf.Tensor:
    """Dropout that the seed and the variable scope fix, so call it once in a scope."""
    if mode.dropout_seed is None or rate == 0:
        return x
    seed = mode.dropout_seed + tf.constant([_scoped_number("dropout") << 32, 0], tf.int64)
    kept = tf.random.stateless_uniform(tf.shape(x), seed) >= rate
    return x * (tf.cast(kept, x.dtype) * (1 / (1 - rate)))


def recomputed(layer: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """`layer(x)`, which the backward pass runs again in place of keeping its activations."""
    scope = tf.get_variable_scope()

    @tf.custom_gradient
    def forward(x: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
        def gradient(upstream: tf.Tensor, variables: Sequence[tf.Variable] = ()) -> object:
            # Without this dependency the second run starts early, and nothing is saved.
            with tf.control_dependencies([upstream]), tf.variable_scope(scope, reuse=True):
                again = tf.identity(x)
                output = layer(again)
            to_input, *to_variables = tf.gradients(output, [again, *variables], upstream)
            # The layer below waits until this one has let go of its activations.
            with tf.control_dependencies(to_variables):
                return tf.identity(to_input), to_variables

        return layer(x), gradient

    return forward(x)


def _scoped_number(name: str) -> int:
    return zlib.crc32(f"{tf.get_variable_scope().name}/{name}".encode()) >> 1


def _gelu(x: tf.Tensor) -> tf.Tensor:
    return 0.5 * x * (1.0 + tf.math.erf(x * math.sqrt(0.5)))


def _gelu_by_tanh(x: tf.Tensor) -> tf.Tensor:
    return 0.5 * x * (1.0 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


_ACTIVATIONS = {"gelu": _gelu, "gelu_new": _gelu_by_tanh, "relu": tf.nn.relu, "tanh": tf.tanh}
