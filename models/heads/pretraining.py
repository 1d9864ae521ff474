"""BERT with the two heads that it is pre-trained with, under Google's names.

Shapes: B windows have P slots each for a mask; M slots are computed; the vocabulary has V tokens.
"""

from __future__ import annotations

from functools import partial
from typing import Mapping

import tensorflow.compat.v1 as tf

from models import kernels
from models.config import BertConfig
from models.encoder import encode
from models.heads.pooler import pooled
from models.layers import Mode, activation, bias, dense, layer_norm, weight
from models.packing import Packing

Inputs = Mapping[str, tf.Tensor]


def guesses_and_losses(inputs: Inputs, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Float32 [B, 1 + P, 2]: the likeliest class, and the label's cross-entropy.

    Slot 0 is the next sentence's, and the others are the masks'; those that pad hold zeros.
    Logits would not do as the output: those of a dev set take gigabytes.
    """
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    hidden = encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode)
    positions = inputs["masked_lm_positions"]
    slots = Packing(positions, inputs.get("masked_rows"))
    rows = slots.pack(_rows_at(positions, packing))
    tokens = _judged(_token_logits(hidden, rows, config, mode), slots.pack(inputs["masked_lm_ids"]))
    tokens = slots.unpack(tokens) * tf.cast(slots.real, tf.float32)[:, :, None]
    follows = _judged(_next_logits(hidden, packing, config, mode), inputs["next_sentence_labels"])
    return tf.concat([follows[:, None], tokens], axis=1)


def pretraining_losses(outputs: tf.Tensor) -> tf.Tensor:
    """[B, 2]: the sum of each window's masked losses, and its next-sentence loss."""
    return tf.stack([tf.reduce_sum(outputs[:, 1:, 1], axis=1), outputs[:, 0, 1]], axis=1)


def logits_at(inputs: Inputs, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Float32 [B, P, V]: the logits at every one of masked_lm_positions."""
    packing = Packing(inputs["input_mask"], inputs.get("rows"))
    hidden = encode(inputs["input_ids"], inputs["segment_ids"], packing, config, mode)
    if not config.is_distilbert:
        # Never run. It is here for its variables, which Google's code expects in a checkpoint.
        _next_logits(hidden, packing, config, mode)
    positions = inputs["masked_lm_positions"]
    logits = _token_logits(hidden, tf.reshape(_rows_at(positions, packing), [-1]), config, mode)
    return tf.reshape(logits, [packing.shape[0], tf.shape(positions)[1], config.vocab_size])


def _rows_at(positions: tf.Tensor, packing: Packing) -> tf.Tensor:
    """[B, P]: the packed row that stands at each position."""
    rows = tf.reshape(packing.unpack(tf.range(tf.size(packing.rows))), [-1])
    return tf.gather(rows, positions + tf.range(packing.shape[0])[:, None] * packing.shape[1])


def _token_logits(hidden: tf.Tensor, rows: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[M, V], from these rows of the [T, H] states. The output matrix is the embedding table."""
    with tf.variable_scope("bert/embeddings", reuse=True):
        table = tf.get_variable("word_embeddings")
    with tf.variable_scope("cls/predictions", reuse=tf.AUTO_REUSE, use_resource=True):
        with tf.variable_scope("transform"):
            states = mode.apply(partial(kernels.take_rows, rows=rows), hidden)
            states = dense(states, ["dense"], config.hidden_size, config, mode)
            states = layer_norm(activation(states, config, mode), config, mode)
        logits = tf.cast(mode.precision.matmul(states, table, transpose_b=True), tf.float32)
        return tf.nn.bias_add(logits, bias("output_bias", config.vocab_size))


def _next_logits(hidden: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[B, 2]. Class 0 says that the second segment follows the first."""
    summary = pooled(hidden, packing, config, mode)
    with tf.variable_scope("cls/seq_relationship", reuse=tf.AUTO_REUSE, use_resource=True):
        kernel = weight("output_weights", [2, config.hidden_size], config)
        return tf.nn.bias_add(tf.matmul(summary, kernel, transpose_b=True), bias("output_bias", 2))


def _judged(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    guesses = tf.stop_gradient(tf.cast(tf.argmax(logits, axis=1), tf.float32))
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return tf.stack([guesses, losses], axis=1)
