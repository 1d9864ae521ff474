"""BERT with the head that tags words: a softmax for each, or a CRF over them all."""

from __future__ import annotations

from typing import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.encoder import encode
from models.heads import crf
from models.heads.classifier import label_logits
from models.layers import Mode
from models.packing import Packing
from models.weights.names import CRF_TRANSITIONS

# At BERT's learning rates a transition hardly moves, so it could not learn what its scheme forbids.
_FORBIDDEN = -10.0


def tag_logits(
    inputs: Mapping[str, tf.Tensor], labels: int, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """Float32 [B, L, labels], with zeros for padding."""
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    hidden = encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode)
    return packing.unpack(label_logits(hidden, labels, config, mode))


def transitions(allowed: list[list[bool]]) -> tf.Variable:
    """The CRF's. `allowed[i][j]`, whether tag j may follow tag i, sets only their first values."""
    first = np.pad(np.where(allowed, 0.0, _FORBIDDEN), (0, 1), "constant")
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, use_resource=True):
        return tf.get_variable(
            CRF_TRANSITIONS, first.shape, initializer=tf.constant_initializer(first)
        )


def softmax_losses(logits: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """[B]: the cross-entropy of each window's words, summed."""
    labels = inputs["label_ids"]
    each = tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=tf.maximum(labels, 0), logits=logits
    )
    return tf.reduce_sum(each * tf.cast(labels >= 0, tf.float32), 1)


def crf_losses(logits: tf.Tensor, inputs: Mapping[str, tf.Tensor], moves: tf.Variable) -> tf.Tensor:
    labels = inputs["label_ids"]
    return -crf.log_likelihood(logits, labels, labels >= 0, tf.identity(moves))


def crf_scores(logits: tf.Tensor, inputs: Mapping[str, tf.Tensor], moves: tf.Variable) -> tf.Tensor:
    """The chain runs over `word_positions`, [B, n], which is padded with 0."""
    positions, listed = tf.range(tf.shape(logits)[1]), inputs["word_positions"][:, :, None]
    is_word = tf.reduce_any(tf.equal(listed, positions), 1) & (positions > 0)
    return crf.viterbi_scores(logits, is_word, tf.identity(moves))
