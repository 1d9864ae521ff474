"""One vector for each window, made from the state of its [CLS]."""

from __future__ import annotations

from functools import partial

import tensorflow.compat.v1 as tf

from models import kernels
from models.config import BertConfig
from models.layers import Mode, dense
from models.packing import Packing


def pooled(hidden: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[T, H] states to float32 [B, H], without dropout."""
    with tf.variable_scope("bert/pooler", reuse=tf.AUTO_REUSE, use_resource=True):
        first_rows = packing.unpack(tf.range(tf.size(packing.rows)))[:, 0]
        first = mode.apply(partial(kernels.take_rows, rows=first_rows), hidden)
        mixed = dense(first, ["dense"], config.hidden_size, config, mode)
        return (tf.nn.relu if config.is_distilbert else tf.tanh)(tf.cast(mixed, tf.float32))
