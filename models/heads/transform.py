"""The layer that the masked head begins with, and in ModernBERT every head."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.families.tensors import TRANSFORM
from models.layers import Mode, activation, dense, layer_norm


def transformed(states: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Apply a dense layer, an activation and LayerNorm: [n, H] to [n, the embeddings' width]."""
    with tf.variable_scope(TRANSFORM, reuse=tf.AUTO_REUSE, use_resource=True):
        states = dense(states, ["dense"], config.embedding_size, config, mode)
        states = activation(states, config.design.transform_activation or config.hidden_act, mode)
        return layer_norm(states, config, mode)
