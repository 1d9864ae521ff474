"""The heads that tag words: a softmax for each, or a CRF over them all."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.families.tensors import CRF_TRANSITIONS
from models.heads import crf
from models.heads.classifier import label_logits
from models.heads.network import Fields, Network, Tensors, cross_entropy, encoded
from models.layers import Mode

# At BERT's learning rates a transition hardly moves, so it could not learn what its scheme forbids.
_FORBIDDEN = -10.0


@dataclass(frozen=True)
class TaggingNetwork(Network):
    label_count: int

    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Return float32 logits, [B, L, labels], with zeros for padding."""
        hidden, packing = encoded(inputs, config, mode)
        return {"logits": packing.unpack(label_logits(hidden, self.label_count, config, mode))}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        labels = inputs["label_ids"]
        # On three axes TensorFlow adds an assertion, which only the host can run.
        logits = tf.reshape(outputs["logits"], [-1, outputs["logits"].shape.as_list()[-1]])
        flat = cross_entropy(logits, tf.reshape(tf.maximum(labels, 0), [-1]))
        each = tf.reshape(flat, tf.shape(labels))
        return tf.reduce_sum(each * tf.cast(labels >= 0, tf.float32), 1)


@dataclass(frozen=True)
class CrfNetwork(TaggingNetwork):
    allowed: Sequence[Sequence[bool]]  # whether tag j may follow tag i; it sets the first values

    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Return logits. Outside training, their argmax at `word_positions` is the Viterbi path."""
        logits = super().outputs(inputs, config, mode)["logits"]
        if mode.training:
            return {"logits": logits}
        positions, listed = tf.range(tf.shape(logits)[1]), inputs["word_positions"][:, :, None]
        is_word = tf.reduce_any(tf.equal(listed, positions), 1) & (positions > 0)
        return {"logits": crf.viterbi_scores(logits, is_word, self._transitions())}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        labels = inputs["label_ids"]
        return -crf.log_likelihood(outputs["logits"], labels, labels >= 0, self._transitions())

    def _transitions(self) -> tf.Tensor:
        first = np.pad(np.where(self.allowed, 0.0, _FORBIDDEN), (0, 1), "constant")
        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, use_resource=True):
            initializer = tf.constant_initializer(first)
            return tf.identity(
                tf.get_variable(CRF_TRANSITIONS, first.shape, initializer=initializer)
            )
