"""Give a tensor a gradient function of our own.

`tf.custom_gradient` puts each function in a global registry, which keeps every seed's graph alive
for ever. Here each function is stored in its own graph.
"""

from __future__ import annotations

from typing import Callable, Sequence

import tensorflow.compat.v1 as tf

Gradient = Callable[[tf.Tensor], Sequence[tf.Tensor]]

_NAME = "RunMrcCustomGradient"


def with_gradient(output: tf.Tensor, gradient: Gradient, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    """Return `output`, with `gradient` as its gradient function with respect to `inputs`."""
    with output.graph.gradient_override_map({"IdentityN": _NAME}):
        marked = tf.identity_n([output, *inputs])[0]
    output.graph.add_to_collection((_NAME, marked.op.name), gradient)  # a tuple key is not exported
    return marked


@tf.RegisterGradient(_NAME)
def _differentiate(op: tf.Operation, upstream: tf.Tensor, *_: object) -> list[tf.Tensor | None]:
    (gradient,) = op.graph.get_collection((_NAME, op.name))
    return [None, *gradient(tf.convert_to_tensor(upstream))]
