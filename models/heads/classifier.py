"""The head that scores labels for a whole window."""

from __future__ import annotations

from dataclasses import dataclass

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, Network, Tensors, cross_entropy
from models.heads.pooler import pooled_output
from models.layers import Mode, bias, dropout, weight


@dataclass(frozen=True)
class ClassifierNetwork(Network):
    label_count: int

    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        summary = pooled_output(inputs, config, mode)
        return {"logits": label_logits(summary, self.label_count, config, mode)}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        return cross_entropy(outputs["logits"], inputs["label_ids"])

    def distillation_logits(self, outputs: Tensors) -> tf.Tensor:
        return tf.expand_dims(outputs["logits"], 1)


def label_logits(states: tf.Tensor, labels: int, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Apply dropout to [n, H], and project it to float32 [n, labels]."""
    with tf.variable_scope("loss"):
        states = dropout(tf.cast(states, tf.float32), config.hidden_dropout_prob, mode)
    # Google's run_classifier.py keeps these two outside any scope.
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, use_resource=True):
        kernel = weight("output_weights", [labels, config.hidden_size], config)
        logits = tf.matmul(states, kernel, transpose_b=True)
        return tf.nn.bias_add(logits, bias("output_bias", labels))
