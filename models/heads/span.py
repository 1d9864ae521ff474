"""BERT with the head that points at an answer's first and last token."""

from __future__ import annotations

from typing import Mapping

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.encoder import encode
from models.layers import Mode, bias, weight
from models.packing import Packing


def span_logits(inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
    """Float32 start and end logits, [B, L, 2]. Padding gets logits that never win.

    `inputs` has input_ids, input_mask and segment_ids, each [B, L], and may have `Packing`'s rows.
    """
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    hidden = encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode)
    with tf.variable_scope("cls/squad", reuse=tf.AUTO_REUSE, use_resource=True):
        kernel = weight("output_weights", [2, config.hidden_size], config)
        logits = tf.matmul(tf.cast(hidden, tf.float32), kernel, transpose_b=True)
        logits = tf.nn.bias_add(logits, bias("output_bias", 2))
        return packing.unpack(logits) + packing.padding_penalty(tf.float32)[:, :, None]


def span_losses(logits: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """[B]: each window's mean cross-entropy at its start_positions and end_positions."""
    start, end = (
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=inputs[name], logits=edge)
        for name, edge in zip(["start_positions", "end_positions"], tf.unstack(logits, axis=2))
    )
    return (start + end) / 2
