"""Basic layers. Their variable scopes have the names that Google's BERT gives them."""

from __future__ import annotations

import secrets
import zlib
from functools import partial
from typing import Callable, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from models import kernels
from models.config import BertConfig
from models.custom_gradient import with_gradient
from models.dropout import Keys, keep_mask
from models.landmarks import marked
from models.precision import Precision


class Mode(NamedTuple):
    """How one copy of the network computes. Without a `dropout_seed` (int64 [2]) none drops out."""

    precision: Precision = Precision()
    dropout_seed: tf.Tensor | None = None
    recompute: bool = False
    dropout_keys: Keys | None = None  # in a compiled graph

    @property
    def training(self) -> bool:
        return self.dropout_seed is not None

    def reseeded(self, number: int) -> Mode:
        """Return this mode with different dropout masks for each `number`."""
        if self.dropout_seed is None:
            return self
        shift = tf.constant([number << 32, 0], tf.int64)
        return self._replace(dropout_seed=self.dropout_seed + shift)

    def apply(self, kernel: Callable[..., kernels.Differentiated], *x: tf.Tensor) -> tf.Tensor:
        """Run `kernel`. Only training attaches its gradient, which would hinder op fusion."""
        output, gradient = kernel(*x)
        return with_gradient(output, gradient, x) if self.training else output


def weight(name: str, shape: Sequence[int], config: BertConfig) -> tf.Variable:
    """Get or create a variable of the current scope, initialised from a truncated normal."""
    # Seeded by name, a new weight does not depend on what else the graph holds.
    # Op determinism refuses a random op with no seed, even one that never runs.
    seed = secrets.randbits(31) if tf.get_default_graph().seed is None else _scoped_number(name)
    normal = tf.truncated_normal_initializer(stddev=config.initializer_range, seed=seed)
    return tf.get_variable(name, shape, initializer=normal)


def bias(name: str, size: int, value: float = 0.0) -> tf.Variable:
    """Get or create a vector variable of the current scope, initialised to `value`."""
    return tf.get_variable(name, [size], initializer=tf.constant_initializer(value))


def dense(
    x: tf.Tensor, scopes: Sequence[str], units: int, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """Apply a dense layer for each of `scopes` in one product: [T, len(scopes) * units]."""
    matrices, biases = [], []
    for scope in scopes:
        with tf.variable_scope(scope):
            matrices.append(weight("kernel", [x.shape.as_list()[-1], units], config))
            biases += [bias("bias", units)] if config.design.biases else []
    weights = [tf.concat(matrices, axis=1)]
    y = mode.precision.matmul(x, weights[0])
    if biases:
        weights.append(tf.concat(biases, axis=0))
        y = tf.nn.bias_add(y, tf.cast(weights[1], x.dtype))
    return marked("dense", [x], y, *weights, name="_".join(scopes))


def layer_norm(x: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Normalise [T, width] in float32, since variances overflow float16."""
    with tf.variable_scope("LayerNorm"):
        width = x.shape.as_list()[-1]
        weights = [bias("gamma", width, 1.0).value()]
        weights += [bias("beta", width).value()] if config.design.biases else []
        kernel = partial(kernels.layer_norm, epsilon=config.layer_norm_eps)
        normed = mode.apply(kernel, tf.cast(x, tf.float32), *weights)
        return marked("layer_norm", [x], tf.cast(normed, mode.precision.dtype), *weights)


def activation(x: tf.Tensor, name: str, mode: Mode) -> tf.Tensor:
    return tf.cast(nonlinearity(tf.cast(x, mode.precision.kernel_dtype), name, mode), x.dtype)


def nonlinearity(x: tf.Tensor, name: str, mode: Mode) -> tf.Tensor:
    """Apply the activation function `name` in the type of `x`."""
    functions = {
        "gelu": lambda x: marked("gelu", [x], mode.apply(kernels.gelu, x)),
        "gelu_new": partial(mode.apply, kernels.gelu_by_tanh),
        "relu": tf.nn.relu,
        "tanh": tf.tanh,
    }
    return functions[name](x)


def take_rows(x: tf.Tensor, rows: tf.Tensor, mode: Mode) -> tf.Tensor:
    return mode.apply(partial(kernels.take_rows, rows=rows), x)


def dropout(x: tf.Tensor, rate: float, mode: Mode) -> tf.Tensor:
    return make_up_for_dropout(drop(x, rate, mode), rate, mode)


def drop(x: tf.Tensor, rate: float, mode: Mode) -> tf.Tensor:
    """Zero a share of `x`. The seed and the variable scope fix which, so call it once a scope."""
    if not (mode.training and rate):
        return x
    seed = mode.dropout_seed + tf.constant([_scoped_number("dropout") << 32, 0], tf.int64)
    return x * keep_mask(x, rate, seed, mode.dropout_keys)


def make_up_for_dropout(x: tf.Tensor, rate: float, mode: Mode) -> tf.Tensor:
    return x * (1 / (1 - rate)) if mode.training and rate else x


def recomputed(layer: Callable[..., tf.Tensor], *inputs: tf.Tensor) -> tf.Tensor:
    """Return `layer(*inputs)` with gradient checkpointing: the backward pass runs it again."""
    scope, output = tf.get_variable_scope(), layer(*inputs)
    variables = tf.trainable_variables(f"{scope.name}/")

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        # Without this dependency the second run starts early, and nothing is saved.
        with tf.control_dependencies([upstream]), tf.variable_scope(scope, reuse=True):
            # The layers below may use the same variables, and add their own gradients.
            again = [tf.identity(tf.stop_gradient(x)) for x in inputs]
            output_again = layer(*again)
        to_input, *to_others = tf.gradients(output_again, [*again, *variables], upstream)
        # The layer below waits until this one has freed its activations.
        with tf.control_dependencies(to_others):
            return [tf.identity(to_input), *to_others]

    return with_gradient(output, gradient, [*inputs, *variables])


def _scoped_number(name: str) -> int:
    return zlib.crc32(f"{tf.get_variable_scope().name}/{name}".encode()) >> 1
