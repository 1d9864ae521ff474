"""Where the dense layers, normalisations and GELUs lie in a graph, for an export to replace."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

_COLLECTION = ("landmarks",)  # a tuple key is not exported


class Landmark(NamedTuple):
    layer: str  # "dense", "layer_norm" or "gelu"
    owner: str  # the same wherever the same weights are used
    input: tf.Tensor
    output: tf.Tensor
    weights: Sequence[Any]


def marked(layer: str, x: tf.Tensor, y: tf.Tensor, *weights: Any, name: str = "") -> tf.Tensor:
    """`y`, which this layer has made of `x`."""
    owner = f"{tf.get_variable_scope().name}/{name}"
    y.graph.add_to_collection(_COLLECTION, Landmark(layer, owner, x, y, weights))
    return y


def landmarks_in(graph: tf.Graph) -> list[Landmark]:
    return list(graph.get_collection(_COLLECTION))
