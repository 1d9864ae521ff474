"""The head that scores labels, and BERT with that head on whole windows."""

from __future__ import annotations

from typing import Mapping

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.encoder import encode
from models.heads.pooler import pooled
from models.layers import Mode, bias, dropout, weight
from models.packing import Packing


def label_logits(states: tf.Tensor, labels: int, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[n, H] to float32 [n, labels], after dropout."""
    with tf.variable_scope("loss"):
        states = dropout(tf.cast(states, tf.float32), config.hidden_dropout_prob, mode)
    # Google's run_classifier.py keeps these two outside any scope.
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, use_resource=True):
        kernel = weight("output_weights", [labels, config.hidden_size], config)
        logits = tf.matmul(states, kernel, transpose_b=True)
        return tf.nn.bias_add(logits, bias("output_bias", labels))


def window_logits(
    inputs: Mapping[str, tf.Tensor], labels: int, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """Float32 [B, labels]."""
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    hidden = encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode)
    return label_logits(pooled(hidden, packing, config, mode), labels, config, mode)
