"""The classic API's model, for scripts that drive their own session."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.span import SpanNetwork
from models.layers import Mode
from models.precision import Precision

__all__ = ["BertConfig", "BertModelMRC"]


class BertModelMRC:
    """BERT with a span head. A second instance in a graph shares the first one's variables.

    Inputs are [batch, length], and the mask may be float or int. Positions are [batch].

    Attributes:
        start_logits, end_logits: float32 [batch, length]; about -10000 on padding.
        train_loss: the mean over the batch, or None without positions.
    """

    def __init__(
        self,
        config: BertConfig,
        is_training: bool,
        input_ids: tf.Tensor,
        input_mask: tf.Tensor | None = None,
        token_type_ids: tf.Tensor | None = None,
        start_positions: tf.Tensor | None = None,
        end_positions: tf.Tensor | None = None,
        use_float16: bool = False,
    ) -> None:
        input_ids = tf.convert_to_tensor(input_ids)
        inputs = {
            "input_ids": input_ids,
            "input_mask": tf.ones_like(input_ids) if input_mask is None else input_mask,
            "segment_ids": tf.zeros_like(input_ids) if token_type_ids is None else token_type_ids,
        }
        mode = Mode(
            Precision.named("float16" if use_float16 else "float32"),
            tf.random.uniform([2], maxval=2**32, dtype=tf.int64) if is_training else None,
        )
        logits = SpanNetwork().outputs(inputs, config, mode)
        for edge in logits.values():
            edge.set_shape(input_ids.shape.with_rank(2))
        self.start_logits, self.end_logits = logits["start_logits"], logits["end_logits"]

        self.train_loss = None
        if start_positions is not None and end_positions is not None:
            labels = {
                "start_positions": tf.reshape(start_positions, [-1]),
                "end_positions": tf.reshape(end_positions, [-1]),
            }
            self.train_loss = tf.reduce_mean(SpanNetwork().losses(logits, labels))
