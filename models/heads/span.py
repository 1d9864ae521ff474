"""The head that points at an answer's first and last token."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, Network, Tensors, cross_entropy, encoded
from models.layers import Mode, bias, weight


class SpanNetwork(Network):
    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Float32 start_logits and end_logits, each [B, L]. Padding gets logits that never win."""
        hidden, packing = encoded(inputs, config, mode)
        with tf.variable_scope("cls/squad", reuse=tf.AUTO_REUSE, use_resource=True):
            kernel = weight("output_weights", [2, config.hidden_size], config)
            logits = tf.matmul(tf.cast(hidden, tf.float32), kernel, transpose_b=True)
            logits = tf.nn.bias_add(logits, bias("output_bias", 2))
            logits = packing.unpack(logits) + packing.padding_penalty(tf.float32)[:, :, None]
        return dict(zip(["start_logits", "end_logits"], tf.unstack(logits, axis=2)))

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        start = cross_entropy(outputs["start_logits"], inputs["start_positions"])
        return (start + cross_entropy(outputs["end_logits"], inputs["end_positions"])) / 2
