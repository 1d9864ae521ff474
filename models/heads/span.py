"""The head that points at an answer's first and last token, and may say yes or no instead."""

from __future__ import annotations

from dataclasses import dataclass

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, Network, Tensors, cross_entropy, encoded
from models.heads.pooler import mean_of_window
from models.layers import Mode, bias, weight


@dataclass(frozen=True)
class SpanNetwork(Network):
    yes_no: bool = False

    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Return float32 start_logits and end_logits, [B, L], and perhaps yes_no_logits, [B, 2].

        Padding is masked.
        """
        hidden, packing = encoded(inputs, config, mode)
        with tf.variable_scope("cls/squad", reuse=tf.AUTO_REUSE, use_resource=True):
            logits = packing.unpack(_two_logits(hidden, config))
            logits += packing.padding_penalty(tf.float32)[:, :, None]
        outputs = dict(zip(["start_logits", "end_logits"], tf.unstack(logits, axis=2)))
        if self.yes_no:
            with tf.variable_scope("cls/yes_no", reuse=tf.AUTO_REUSE, use_resource=True):
                outputs["yes_no_logits"] = mean_of_window(
                    _two_logits(hidden, config), packing, mode
                )
        return outputs

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        start, end = (self._loss(edge, outputs, inputs) for edge in ("start", "end"))
        return (start + end) / 2

    def distillation_logits(self, outputs: Tensors) -> tf.Tensor:
        return tf.stack([self._places(edge, outputs) for edge in ("start", "end")], axis=1)

    def _loss(self, edge: str, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        labels = inputs[f"{edge}_positions"]
        if self.yes_no:
            labels = tf.where(inputs["verdicts"] > 0, inputs["verdicts"] - 1, labels + 2)
        return cross_entropy(self._places(edge, outputs), labels)

    def _places(self, edge: str, outputs: Tensors) -> tf.Tensor:
        if not self.yes_no:
            return outputs[f"{edge}_logits"]
        # Yes and no are two more places to start and end at, with half their logit for each.
        # So that logit is on the scale of a span's score, and can compete with it.
        return tf.concat([outputs["yes_no_logits"] / 2, outputs[f"{edge}_logits"]], axis=1)


def _two_logits(hidden: tf.Tensor, config: BertConfig) -> tf.Tensor:
    """Project [T, H] to float32 [T, 2]."""
    kernel = weight("output_weights", [2, config.hidden_size], config)
    logits = tf.matmul(tf.cast(hidden, tf.float32), kernel, transpose_b=True)
    return tf.nn.bias_add(logits, bias("output_bias", 2))
