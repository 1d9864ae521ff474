"""One vector for each window, made from the state of its first token or from the mean of all."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.transform import transformed
from models.layers import Mode, dense, nonlinearity, take_rows
from models.packing import Packing


def pooled(hidden: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode) -> tf.Tensor:
    """The encoder's [T, H] states to float32 [B, H], without dropout."""
    design = config.design
    summary = (mean_of_window if design.mean_pooling else _first)(hidden, packing, mode)
    if design.transform_in_every_head:
        return tf.cast(transformed(summary, config, mode), tf.float32)
    with tf.variable_scope("bert/pooler", reuse=tf.AUTO_REUSE, use_resource=True):
        mixed = dense(summary, ["dense"], config.hidden_size, config, mode)
        return nonlinearity(tf.cast(mixed, tf.float32), design.pooler_activation, mode)


def _first(hidden: tf.Tensor, packing: Packing, mode: Mode) -> tf.Tensor:
    return take_rows(hidden, packing.unpack(tf.range(tf.size(packing.rows)))[:, 0], mode)


def mean_of_window(hidden: tf.Tensor, packing: Packing, mode: Mode) -> tf.Tensor:
    real = tf.cast(packing.real, tf.float32)[:, :, None]
    total = tf.reduce_sum(packing.unpack(tf.cast(hidden, tf.float32)) * real, 1)
    return tf.cast(total / tf.maximum(tf.reduce_sum(real, 1), 1.0), hidden.dtype)
