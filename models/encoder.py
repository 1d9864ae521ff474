"""The one encoder, on real tokens only. A config's `design` says how its family builds it.

Shapes: B windows of L positions hold T real tokens of width H.
"""

from __future__ import annotations

from functools import partial
from typing import Callable

import tensorflow.compat.v1 as tf

from models.attention import attention_for
from models.config import BertConfig
from models.families.design import Convolution
from models.layers import (
    Mode,
    activation,
    bias,
    dense,
    dropout,
    layer_norm,
    recomputed,
    take_rows,
    weight,
)
from models.packing import Packing


def encode(
    input_ids: tf.Tensor, segment_ids: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """[B, L] ids to [T, H] states. Every call in a graph shares the same variables."""
    design = config.design
    with tf.variable_scope("bert", reuse=tf.AUTO_REUSE, use_resource=True):
        hidden = embedded = embed(input_ids, segment_ids, packing, config, mode)
        attention = attention_for(packing, config, mode)
        for index in range(config.num_hidden_layers):
            # Dropout goes by the variable scope, so the layers that share one need their own seeds.
            owner, own_mode = (0, mode.reseeded(index)) if design.shared_layers else (index, mode)
            layer = partial(
                norm_first_layer if design.norm_first else transformer_layer,
                attend=partial(attention, layer=index, mode=own_mode),
                index=index,
                config=config,
                mode=own_mode,
            )
            with tf.variable_scope(f"encoder/layer_{owner}"):
                inputs = (hidden, *attention.shared)
                hidden = recomputed(layer, *inputs) if mode.recompute else layer(*inputs)
            if design.convolution and index == 0:
                hidden = add_convolved(hidden, embedded, design.convolution, packing, config, mode)
        if not design.norm_first:
            return hidden
        with tf.variable_scope("encoder"):
            return layer_norm(hidden, config, mode)


def embed(
    input_ids: tf.Tensor, segment_ids: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode
) -> tf.Tensor:
    design = config.design

    def look_up(name: str, entries: int, ids: tf.Tensor) -> tf.Tensor:
        # Gathering from the variable itself would make every later update copy the whole table.
        return tf.gather(weight(name, [entries, config.embedding_size], config).value(), ids)

    with tf.variable_scope("embeddings"):
        total = look_up("word_embeddings", config.vocab_size, packing.pack(input_ids))
        zeros = tf.zeros_like(packing.rows)
        if config.type_vocab_size:
            segments = packing.pack(segment_ids) if config.type_vocab_size > 1 else zeros
            total += look_up("token_type_embeddings", config.type_vocab_size, segments)
        if design.learnt_positions:
            positions = packing.positions + design.first_position
            total += look_up("position_embeddings", config.max_position_embeddings, positions)
        if design.task_types:
            total += look_up("task_type_embeddings", design.task_types, zeros)
        embedded = dropout(layer_norm(total, config, mode), config.hidden_dropout_prob, mode)
    if design.projected_from:
        scopes = ["encoder/embedding_hidden_mapping_in"]
        return dense(embedded, scopes, config.hidden_size, config, mode)
    return embedded


def transformer_layer(
    hidden: tf.Tensor,
    *shared: tf.Tensor,
    attend: Callable[..., tf.Tensor],
    index: int,
    config: BertConfig,
    mode: Mode,
) -> tf.Tensor:
    def add_and_norm(x: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("output"):
            return layer_norm(narrow(x, config, mode) + residual, config, mode)

    with tf.variable_scope("attention"):
        hidden = add_and_norm(attend(hidden, *shared), hidden)
    with tf.variable_scope("intermediate"):
        wide = widen(hidden, config, mode)
    return add_and_norm(wide, hidden)


def norm_first_layer(
    hidden: tf.Tensor,
    *shared: tf.Tensor,
    attend: Callable[..., tf.Tensor],
    index: int,
    config: BertConfig,
    mode: Mode,
) -> tf.Tensor:
    def add(x: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        # Nothing normalises this sum, and it outgrows 16 bits.
        with tf.variable_scope("output"):
            return tf.cast(narrow(x, config, mode), tf.float32) + tf.cast(residual, tf.float32)

    with tf.variable_scope("attention"):
        normed = layer_norm(hidden, config, mode) if index else hidden  # embeddings come normed
        hidden = add(attend(normed, *shared), hidden)
    with tf.variable_scope("intermediate"):
        wide = widen(layer_norm(hidden, config, mode), config, mode)
    return add(wide, hidden)


def widen(x: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    gated = config.design.gated
    wide = dense(x, ["dense"], config.intermediate_size * (2 if gated else 1), config, mode)
    if not gated:
        return activation(wide, config.hidden_act, mode)
    wide, gate = tf.split(wide, 2, axis=1)
    return activation(wide, config.hidden_act, mode) * gate


def narrow(x: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    x = dense(x, ["dense"], config.hidden_size, config, mode)
    return dropout(x, config.hidden_dropout_prob, mode)


def add_convolved(
    hidden: tf.Tensor,
    embedded: tf.Tensor,
    kind: Convolution,
    packing: Packing,
    config: BertConfig,
    mode: Mode,
) -> tf.Tensor:
    """The convolution is one product, of each token's neighbours side by side."""
    reach, width = kind.width // 2, config.hidden_size
    here = tf.range(tf.size(packing.rows))[:, None]
    around, in_range = packing.within_range(here + tf.range(-reach, reach + 1))
    counts = tf.cast(in_range & packing.are_near(here, around, reach), embedded.dtype)
    neighbours = take_rows(embedded, around, mode) * counts[:, :, None]
    with tf.variable_scope("encoder/convolution"):
        kernel = tf.reshape(weight("kernel", [kind.width, width, width], config), [-1, width])
        mixed = mode.precision.matmul(tf.reshape(neighbours, [-1, kind.width * width]), kernel)
        mixed = tf.nn.bias_add(mixed, tf.cast(bias("bias", width), mixed.dtype))
        mixed = activation(dropout(mixed, config.hidden_dropout_prob, mode), kind.activation, mode)
        return layer_norm(hidden + mixed, config, mode)
