"""One vector for each window, made from the state of its first token or from the mean of all."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, first_positions, last_states, states_at
from models.heads.transform import transformed
from models.layers import Mode, dense, nonlinearity, take_rows
from models.packing import Packing


def pooled_output(inputs: Fields, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Return `pooled` of `last_states`, computing only the states that pooling reads."""
    if config.design.mean_pooling:
        return pooled(*last_states(inputs, config, mode), config, mode)
    return pooler_layer(states_at(first_positions(inputs), inputs, config, mode), config, mode)


def pooled(hidden: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Pool the encoder's [T, H] states into float32 [B, H], without dropout."""
    if config.design.mean_pooling:
        return pooler_layer(mean_of_window(hidden, packing, mode), config, mode)
    return pooler_layer(take_rows(hidden, packing.row_numbers()[:, 0], mode), config, mode)


def pooler_layer(summary: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Apply the pooler's dense layer and activation to [B, H]. The result is float32."""
    design = config.design
    if design.transform_in_every_head:
        return tf.cast(transformed(summary, config, mode), tf.float32)
    with tf.variable_scope("bert/pooler", reuse=tf.AUTO_REUSE, use_resource=True):
        mixed = dense(summary, ["dense"], config.hidden_size, config, mode)
        return nonlinearity(tf.cast(mixed, tf.float32), design.pooler_activation, mode)


def mean_of_window(hidden: tf.Tensor, packing: Packing, mode: Mode) -> tf.Tensor:
    """Average [T, width] over each window's real tokens, into [B, width]."""
    real = tf.cast(packing.real, tf.float32)[:, :, None]
    total = tf.reduce_sum(packing.unpack(tf.cast(hidden, tf.float32)) * real, 1)
    return tf.cast(total / tf.maximum(tf.reduce_sum(real, 1), 1.0), hidden.dtype)
