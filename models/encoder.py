"""BERT's encoder, on real tokens only.

Shapes: B windows of L positions hold T real tokens of width H; attention has N heads of size D.
"""

from __future__ import annotations

from functools import partial

import tensorflow.compat.v1 as tf

from models import kernels
from models.config import BertConfig
from models.layers import (
    Mode,
    activation,
    dense,
    drop,
    dropout,
    layer_norm,
    make_up_for_dropout,
    recomputed,
    weight,
)
from models.packing import HeadLayout, Packing


def encode(
    input_ids: tf.Tensor, segment_ids: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """[B, L] ids to [T, H] states. Every call in a graph shares the same variables."""
    with tf.variable_scope("bert", reuse=tf.AUTO_REUSE, use_resource=True):
        hidden = embed(input_ids, segment_ids, packing, config, mode)
        heads = config.num_attention_heads
        layout = HeadLayout(packing, heads, config.hidden_size // heads)
        layer = partial(transformer_layer, layout=layout, config=config, mode=mode)
        for index in range(config.num_hidden_layers):
            with tf.variable_scope(f"encoder/layer_{index}"):
                hidden = recomputed(layer, hidden) if mode.recompute else layer(hidden)
        return hidden


def embed(
    input_ids: tf.Tensor, segment_ids: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode
) -> tf.Tensor:
    def look_up(name: str, entries: int, ids: tf.Tensor) -> tf.Tensor:
        # Gathering from the variable itself would make every later update copy the whole table.
        return tf.gather(weight(name, [entries, config.hidden_size], config).value(), ids)

    with tf.variable_scope("embeddings"):
        total = look_up("word_embeddings", config.vocab_size, packing.pack(input_ids))
        if config.type_vocab_size:  # DistilBERT has none
            segments = packing.pack(segment_ids)
            total += look_up("token_type_embeddings", config.type_vocab_size, segments)
        total += look_up("position_embeddings", config.max_position_embeddings, packing.positions)
        return dropout(layer_norm(total, config, mode), config.hidden_dropout_prob, mode)


def transformer_layer(
    hidden: tf.Tensor, layout: HeadLayout, config: BertConfig, mode: Mode
) -> tf.Tensor:
    with tf.variable_scope("attention"):
        hidden = add_and_norm(attend(hidden, layout, config, mode), hidden, config, mode)
    with tf.variable_scope("intermediate"):
        wide = dense(hidden, ["dense"], config.intermediate_size, config, mode)
        wide = activation(wide, config, mode)
    return add_and_norm(wide, hidden, config, mode)


def attend(hidden: tf.Tensor, layout: HeadLayout, config: BertConfig, mode: Mode) -> tf.Tensor:
    rate = config.attention_probs_dropout_prob
    with tf.variable_scope("self"):
        qkv = dense(hidden, ["query", "key", "value"], config.hidden_size, config, mode)
        query, key, value = layout.split(qkv)  # [B, N, L, D]
        kernel = partial(
            kernels.attention,
            penalty=layout.packing.padding_penalty(qkv.dtype)[:, None, None, :],
            drop=partial(drop, rate=rate, mode=mode),
            precision=mode.precision,
        )
        context = layout.merge(mode.apply(kernel, query * layout.head_size**-0.5, key, value))
        return make_up_for_dropout(context, rate, mode)  # here, the tensor is smallest


def add_and_norm(x: tf.Tensor, residual: tf.Tensor, config: BertConfig, mode: Mode) -> tf.Tensor:
    with tf.variable_scope("output"):
        x = dense(x, ["dense"], config.hidden_size, config, mode)
        return layer_norm(dropout(x, config.hidden_dropout_prob, mode) + residual, config, mode)
