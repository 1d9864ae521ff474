"""One vector for each window, made from the state of its [CLS]."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models import kernels
from models.config import BertConfig
from models.layers import Mode, dense
from models.packing import Packing


def pooled(hidden: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[T, H] states to float32 [B, H], without dropout."""
    with tf.variable_scope("bert/pooler", reuse=tf.AUTO_REUSE, use_resource=True):
        count = tf.size(packing.rows)
        first_rows = packing.unpack(tf.range(count))[:, 0]

        def take_first(states: tf.Tensor) -> kernels.Differentiated:
            def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:  # gather's own is sparse
                spread = tf.unsorted_segment_sum(tf.cast(upstream, tf.float32), first_rows, count)
                return [tf.cast(spread, states.dtype)]

            return tf.gather(states, first_rows), gradient

        mixed = dense(mode.apply(take_first, hidden), ["dense"], config.hidden_size, config, mode)
        return (tf.nn.relu if config.is_distilbert else tf.tanh)(tf.cast(mixed, tf.float32))
