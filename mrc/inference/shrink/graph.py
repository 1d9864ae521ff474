"""A trained model's graph, opened at each residual block so that blocks can be run one by one.

Shapes: a batch has T tokens. A block has N units, and the hidden size is H.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, NamedTuple, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from models.heads.network import placeholders
from models.landmarks import landmarks_in
from models.layers import Mode
from mrc.devices.sessions import session_config
from mrc.inference.backends import Arrays
from mrc.inference.backends.tensorflow import initialise, trained_values
from mrc.inference.model import Model

# A model is sure of its training data, and there only the softened runners-up show what matters.
_TEMPERATURE = 2.0


class Block(NamedTuple):
    """A layer's attention or its feed-forward part: total = residual + projection(units)."""

    projection: str  # the scope of that dense layer
    source: str  # the scope of the dense layers that make the units
    head_size: int | None  # of an attention block
    units: tf.Tensor  # [T, N]. The last layer may have fewer rows, if the head reads only some.
    residual: tf.Tensor  # [T, H]
    total: tf.Tensor  # [T, H]


class BlockGraph:
    """The model in float32, with its `weights` and its `blocks` in order."""

    def __init__(self, model: Model, threads: int | None, gpu: int | None) -> None:
        config = replace(model.config, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
        signature = model.task.signature
        with tf.Graph().as_default() as graph:
            self._inputs = placeholders(signature.inputs)
            self._seed = tf.placeholder(tf.int64, [2])
            # Only the training mode has our fast gradients. At a rate of 0, nothing drops out.
            outputs = model.task.network.served(self._inputs, config, Mode(dropout_seed=self._seed))
            self.blocks = _blocks_in(graph, config.head_size)
            probe = sum(
                _random_score(outputs[name], tf.add(self._seed, [0, number]))
                for number, name in enumerate(signature.outputs)
            )
            self._gradients = tf.gradients(probe, [block.total for block in self.blocks])
            variables = {each.op.name: each for each in tf.trainable_variables()}
        self.weights = trained_values(model.files, model.task, variables)
        self._session = tf.Session(graph=graph, config=session_config(threads, gpu))
        initialise(self._session, variables.values(), self.weights)

    def units_and_gradients(
        self, batch: Arrays, number: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each block's units, and gradients whose covariance is its Fisher information."""
        fetches = [(block.units, x) for block, x in zip(self.blocks, self._gradients)]
        return self._run(fetches, batch, {self._seed: [number, 0]})

    def resume(
        self, index: int, fetches: Sequence[tf.Tensor], batch: Arrays, before: np.ndarray | None
    ) -> list[np.ndarray]:
        """Compute tensors of block `index` from the total `before` it. The first block has none."""
        return self._run(fetches, batch, {self.blocks[index - 1].total: before} if index else {})

    def close(self) -> None:
        self._session.close()

    def _run(self, fetches: object, batch: Arrays, more: Mapping[tf.Tensor, object]) -> list:
        feed = {tensor: batch[name] for name, tensor in self._inputs.items()}
        return self._session.run(fetches, {**feed, **more})


def _blocks_in(graph: tf.Graph, head_size: int) -> list[Block]:
    blocks = []
    for mark in landmarks_in(graph):
        if mark.layer == "residual":
            scope = mark.owner[: -len("output/")]
            attends = scope.endswith("/attention/")
            source = f"{scope}self/" if attends else f"{scope}intermediate/dense/"
            units, residual = mark.inputs
            size = head_size if attends else None
            blocks.append(Block(f"{mark.owner}dense/", source, size, units, residual, mark.output))
    return blocks


def _random_score(logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Weigh logits with noise whose covariance is the Fisher information of their softmax.

    This needs no labels. One number for each window has no softmax, and gets plain noise.
    """
    noise = tf.sign(tf.random.stateless_uniform(tf.shape(logits), seed) - 0.5)
    if logits.shape.ndims > 1 and logits.shape.as_list()[-1] != 1:
        shares = tf.stop_gradient(tf.nn.softmax(logits / _TEMPERATURE))
        noise *= tf.sqrt(shares)
        noise -= shares * tf.reduce_sum(noise, -1, keepdims=True)
    return tf.reduce_sum(logits * noise)
