"""The masked head and, in the families that have one, the next-sentence head.

Shapes: B windows have P slots each for a mask; M slots are computed; the vocabulary has V tokens.
"""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.families.family import TIED
from models.heads.network import Fields, Network, Tensors, cross_entropy, last_states
from models.heads.pooler import pooled
from models.heads.transform import transformed
from models.layers import Mode, bias, take_rows, weight
from models.packing import Packing
from mrc_base.errors import UserError


class PretrainingNetwork(Network):
    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """The likeliest class and the label's loss: [B, P] for masks, [B] for next sentences.

        Logits would not do as the output: those of a dev set take gigabytes.
        """
        hidden, packing = last_states(inputs, config, mode)
        positions = inputs["masked_lm_positions"]
        slots = Packing(positions, inputs.get("masked_rows"))
        tokens = _token_logits(hidden, slots.pack(_rows_at(positions, packing)), config, mode)
        losses = slots.unpack(cross_entropy(tokens, slots.pack(inputs["masked_lm_ids"])))
        outputs = {
            "masked_guesses": slots.unpack(tf.argmax(tokens, axis=1, output_type=tf.int32)),
            "masked_losses": losses * tf.cast(slots.real, tf.float32),
        }
        if config.design.next_sentence:
            follows = _next_logits(hidden, packing, config, mode)
            outputs["next_guess"] = tf.argmax(follows, axis=1)
            outputs["next_loss"] = cross_entropy(follows, inputs["next_sentence_labels"])
        return outputs

    def served(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Float32 logits, [B, P, V], at every one of masked_lm_positions."""
        hidden, packing = last_states(inputs, config, mode)
        if config.model_type == "bert":
            # Never run. It is here for its variables, which Google's code expects in a checkpoint.
            _next_logits(hidden, packing, config, mode)
        positions = inputs["masked_lm_positions"]
        logits = _token_logits(hidden, tf.reshape(_rows_at(positions, packing), [-1]), config, mode)
        shape = [packing.shape[0], tf.shape(positions)[1], config.vocab_size]
        return {"logits": tf.reshape(logits, shape)}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        masked = tf.reduce_sum(outputs["masked_losses"], 1)
        return tf.stack([masked, outputs.get("next_loss", tf.zeros_like(masked))], 1)


def _rows_at(positions: tf.Tensor, packing: Packing) -> tf.Tensor:
    """[B, P]: the packed row that stands at each position."""
    rows = tf.reshape(packing.unpack(tf.range(tf.size(packing.rows))), [-1])
    return tf.gather(rows, positions + tf.range(packing.shape[0])[:, None] * packing.shape[1])


def _token_logits(hidden: tf.Tensor, rows: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[M, V], from these rows of the [T, H] states. The output matrix is the embedding table."""
    if config.own.get(TIED) is False:
        raise UserError(
            "the model's tie_word_embeddings is false, and --task pretrain supports only a masked "
            "head that shares the word embeddings"
        )
    states = transformed(take_rows(hidden, rows, mode), config, mode)
    with tf.variable_scope("bert/embeddings", reuse=True):
        table = tf.get_variable("word_embeddings")
    with tf.variable_scope("cls/predictions", reuse=tf.AUTO_REUSE, use_resource=True):
        logits = tf.cast(mode.precision.matmul(states, table, transpose_b=True), tf.float32)
        return tf.nn.bias_add(logits, bias("output_bias", config.vocab_size))


def _next_logits(hidden: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode) -> tf.Tensor:
    """[B, 2]. Class 0 says that the second segment follows the first."""
    summary = pooled(hidden, packing, config, mode)
    with tf.variable_scope("cls/seq_relationship", reuse=tf.AUTO_REUSE, use_resource=True):
        kernel = weight("output_weights", [2, config.hidden_size], config)
        return tf.nn.bias_add(tf.matmul(summary, kernel, transpose_b=True), bias("output_bias", 2))
