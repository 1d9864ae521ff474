"""Record a graph's dense layers, LayerNorms and GELUs, so that an export can replace them."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import tensorflow.compat.v1 as tf

_COLLECTION = ("landmarks",)  # a tuple key is not exported


class Landmark(NamedTuple):
    """One use of a layer in a graph."""

    layer: str  # "dense", "layer_norm" or "gelu"
    owner: str  # the same wherever the same weights are used
    input: tf.Tensor
    output: tf.Tensor
    weights: Sequence[tf.Tensor]


def marked(
    layer: str, x: tf.Tensor, y: tf.Tensor, *weights: tf.Tensor, name: str = ""
) -> tf.Tensor:
    """Record that `layer` computed `y` from `x` and `weights`, and return `y`."""
    owner = f"{tf.get_variable_scope().name}/{name}"
    y.graph.add_to_collection(_COLLECTION, Landmark(layer, owner, x, y, weights))
    return y


def landmarks_in(graph: tf.Graph) -> list[Landmark]:
    return list(graph.get_collection(_COLLECTION))
