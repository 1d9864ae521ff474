"""The masked head and, in the families that have one, the next-sentence head.

Shapes: B windows have P slots each for a mask; M slots are computed; the vocabulary has V tokens.
"""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.families.family import TIED
from models.heads.network import Fields, Network, Tensors, cross_entropy, first_positions, states_at
from models.heads.pooler import pooler_layer
from models.heads.transform import transformed
from models.layers import Mode, bias, weight
from models.packing import Packing
from mrc_base.errors import UserError


class PretrainingNetwork(Network):
    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Return the predicted class and the loss: [B, P] for masks, [B] for next sentences.

        Logits would not do as the output: those of a dev set take gigabytes.
        """
        slots = Packing(inputs["masked_lm_positions"], inputs.get("masked_rows"))
        groups = [slots.pack(_masked_positions(inputs)), first_positions(inputs)]
        states = states_at(tf.concat(groups, 0), inputs, config, mode)
        masked, first = tf.split(states, [tf.size(group) for group in groups])
        tokens = _token_logits(masked, config, mode)
        losses = slots.unpack(cross_entropy(tokens, slots.pack(inputs["masked_lm_ids"])))
        outputs = {
            "masked_guesses": slots.unpack(tf.argmax(tokens, axis=1, output_type=tf.int32)),
            "masked_losses": losses * tf.cast(slots.real, tf.float32),
        }
        if config.design.next_sentence:
            follows = _next_logits(first, config, mode)
            outputs["next_guess"] = tf.argmax(follows, axis=1)
            outputs["next_loss"] = cross_entropy(follows, inputs["next_sentence_labels"])
        return outputs

    def served(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        """Return float32 logits, [B, P, V], at every one of masked_lm_positions."""
        positions = _masked_positions(inputs)
        states = states_at(tf.reshape(positions, [-1]), inputs, config, mode)
        if config.model_type == "bert":
            # Never run. It is here for its variables, which Google's code expects in a checkpoint.
            _next_logits(states, config, mode)
        shape = [tf.shape(positions)[0], tf.shape(positions)[1], config.vocab_size]
        return {"logits": tf.reshape(_token_logits(states, config, mode), shape)}

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        masked = tf.reduce_sum(outputs["masked_losses"], 1)
        return tf.stack([masked, outputs.get("next_loss", tf.zeros_like(masked))], 1)


def _masked_positions(inputs: Fields) -> tf.Tensor:
    """Return the flat position in the batch of each of the [B, P] masks."""
    return inputs["masked_lm_positions"] + first_positions(inputs)[:, None]


def _token_logits(states: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Turn [M, H] states into [M, V] logits. The output matrix is the embedding table."""
    if config.own.get(TIED) is False:
        raise UserError(
            "the model's tie_word_embeddings is false, and --task pretrain supports only a masked "
            "head that shares the word embeddings"
        )
    states = transformed(states, config, mode)
    with tf.variable_scope("bert/embeddings", reuse=True):
        table = tf.get_variable("word_embeddings")
    with tf.variable_scope("cls/predictions", reuse=tf.AUTO_REUSE, use_resource=True):
        logits = tf.cast(mode.precision.matmul(states, table, transpose_b=True), tf.float32)
        return tf.nn.bias_add(logits, bias("output_bias", config.vocab_size))


def _next_logits(first: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Turn the first tokens' states into [B, 2] logits. Class 0 means consecutive segments."""
    summary = pooler_layer(first, config, mode)
    with tf.variable_scope("cls/seq_relationship", reuse=tf.AUTO_REUSE, use_resource=True):
        kernel = weight("output_weights", [2, config.hidden_size], config)
        return tf.nn.bias_add(tf.matmul(summary, kernel, transpose_b=True), bias("output_bias", 2))
