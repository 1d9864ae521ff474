"""Label smoothing for a reader: --plugins examples/label_smoothing.py --loss label_smoothing."""

from typing import Mapping

import tensorflow.compat.v1 as tf

import mrc

Tensors = Mapping[str, tf.Tensor]


def label_smoothing(
    outputs: Tensors, inputs: Tensors, loss: tf.Tensor, share: float = 0.1
) -> tf.Tensor:
    """Spread a `share` of each label over the window's real tokens. `loss` is the task's, [B]."""
    real = tf.cast(inputs["input_mask"], tf.float32)  # [B, L]; padding must get no share
    logs = tf.nn.log_softmax(outputs["start_logits"]) + tf.nn.log_softmax(outputs["end_logits"])
    uniform = -tf.reduce_sum(logs * real, axis=1) / tf.reduce_sum(real, axis=1) / 2
    return (1 - share) * loss + share * uniform


mrc.register("label_smoothing", label_smoothing)
