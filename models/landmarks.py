"""Record the layers of a graph that an export replaces with faster forms."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import tensorflow.compat.v1 as tf

_COLLECTION = ("landmarks",)  # a tuple key is not exported


class Landmark(NamedTuple):
    """One use of a layer in a graph."""

    layer: str  # "dense", "layer_norm", "gelu", "scatter" or "residual"
    owner: str  # the same wherever the same weights are used
    inputs: Sequence[tf.Tensor]
    output: tf.Tensor
    weights: Sequence[tf.Tensor]


def marked(
    layer: str, inputs: Sequence[tf.Tensor], y: tf.Tensor, *weights: tf.Tensor, name: str = ""
) -> tf.Tensor:
    """Record that `layer` computed `y` from `inputs` and `weights`, and return `y`."""
    owner = f"{tf.get_variable_scope().name}/{name}"
    y.graph.add_to_collection(_COLLECTION, Landmark(layer, owner, inputs, y, weights))
    return y


def landmarks_in(graph: tf.Graph) -> list[Landmark]:
    return list(graph.get_collection(_COLLECTION))
