"""The head that scores an option in each window, with a softmax over a question's windows."""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.classifier import label_logits
from models.heads.network import Fields, Network, Tensors
from models.heads.pooler import pooled_output
from models.layers import Mode
from models.packing import MASKED


class ChoiceNetwork(Network):
    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Return float32 logits, [B]."""
        summary = pooled_output(inputs, config, mode)
        return {"logits": tf.reshape(label_logits(summary, 1, config, mode), [-1])}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        """Share each question's loss among its windows.

        An option's probability is the sum of its windows'. With one window for each, the loss is
        the usual cross-entropy.
        """
        questions = inputs["question_index"]
        rivals = tf.cast(tf.equal(questions[:, None], questions), tf.float32)  # [B, B]
        right = rivals * tf.cast(inputs["label_ids"] > 0, tf.float32)
        of_all, of_right = (
            tf.reduce_logsumexp(outputs["logits"] + MASKED * (1 - mask), 1)
            for mask in (rivals, right)
        )
        return (of_all - of_right) / tf.reduce_sum(rivals, 1)
