"""The encoder of every family, computed on real tokens only. A config's `design` shapes it.

Shapes: B windows of L positions hold T real tokens of width H.
"""

from __future__ import annotations

from functools import partial
from typing import Callable, NamedTuple

import tensorflow.compat.v1 as tf

from models.attention import attention_for
from models.config import BertConfig
from models.families.design import Convolution
from models.landmarks import marked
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


class Selection(NamedTuple):
    """The packed rows that a layer computes after its attention. None selects all of them."""

    packing: Packing
    rows: tf.Tensor | None

    def take(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Select the rows of `x`, [T, H]."""
        return x if self.rows is None else take_rows(x, self.rows, mode)

    def dropout(self, x: tf.Tensor, rate: float, mode: Mode) -> tf.Tensor:
        """Apply to the selected rows the masks that they would have among all T."""
        if self.rows is None or not (mode.training and rate):
            return dropout(x, rate, mode)
        ones = tf.ones([tf.size(self.packing.rows), x.shape.as_list()[-1]], x.dtype)
        return x * tf.gather(dropout(ones, rate, mode), self.rows)


def encode(
    input_ids: tf.Tensor,
    segment_ids: tf.Tensor,
    packing: Packing,
    config: BertConfig,
    mode: Mode,
    rows: tf.Tensor | None = None,
) -> tf.Tensor:
    """Encode [B, L] ids as [T, H] states. Every call in a graph shares the same variables.

    With `rows`, return only those of the T. The last layer then skips the other tokens after its
    attention, which saves three quarters of its dense products.
    """
    design, last = config.design, config.num_hidden_layers - 1
    with tf.variable_scope("bert", reuse=tf.AUTO_REUSE, use_resource=True):
        hidden = embedded = embed(input_ids, segment_ids, packing, config, mode)
        head_counts = sorted({size.num_attention_heads for size in config.sizes})
        attentions = {heads: attention_for(packing, config, heads, mode) for heads in head_counts}
        for index, size in enumerate(config.sizes):
            attention = attentions[size.num_attention_heads]
            # Dropout goes by the variable scope, so the layers that share one need their own seeds.
            owner, own_mode = (0, mode.reseeded(index)) if design.shared_layers else (index, mode)
            selection = Selection(packing, rows if index == last else None)
            convolution = design.convolution if index == 0 else None  # it reads every row
            layer = partial(
                norm_first_layer if design.norm_first else transformer_layer,
                attend=partial(attention, layer=index, mode=own_mode),
                selection=Selection(packing, None) if convolution else selection,
                index=index,
                config=config,
                mode=own_mode,
            )
            with tf.variable_scope(f"encoder/layer_{owner}"):
                inputs = (hidden, *attention.shared)
                hidden = recomputed(layer, *inputs) if mode.recompute else layer(*inputs)
            if convolution:
                hidden = add_convolved(hidden, embedded, convolution, packing, config, mode)
                hidden = selection.take(hidden, mode)
        if not design.norm_first:
            return hidden
        with tf.variable_scope("encoder"):
            return layer_norm(hidden, config, mode)


def embed(
    input_ids: tf.Tensor, segment_ids: tf.Tensor, packing: Packing, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """Embed [B, L] ids as [T, H] states."""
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
    selection: Selection,
    index: int,
    config: BertConfig,
    mode: Mode,
) -> tf.Tensor:
    """Apply a post-norm layer, as in BERT."""

    def add_and_norm(x: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("output"):
            total = output_projection(x, selection, config, mode) + residual
            return layer_norm(marked("residual", [x, residual], total), config, mode)

    with tf.variable_scope("attention"):
        context = attend(hidden, *shared)
        hidden = add_and_norm(selection.take(context, mode), selection.take(hidden, mode))
    with tf.variable_scope("intermediate"):
        wide = intermediate(hidden, index, config, mode)
    return add_and_norm(wide, hidden)


def norm_first_layer(
    hidden: tf.Tensor,
    *shared: tf.Tensor,
    attend: Callable[..., tf.Tensor],
    selection: Selection,
    index: int,
    config: BertConfig,
    mode: Mode,
) -> tf.Tensor:
    """Apply a pre-norm layer, as in ModernBERT."""

    def add(x: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("output"):
            projected = output_projection(x, selection, config, mode)
            # Nothing normalises the residual stream, so it would overflow float16.
            total = tf.cast(projected, tf.float32) + tf.cast(residual, tf.float32)
            return marked("residual", [x, residual], total)

    with tf.variable_scope("attention"):
        normed = layer_norm(hidden, config, mode) if index else hidden  # embeddings come normed
        context = attend(normed, *shared)
        hidden = add(selection.take(context, mode), selection.take(hidden, mode))
    with tf.variable_scope("intermediate"):
        wide = intermediate(layer_norm(hidden, config, mode), index, config, mode)
    return add(wide, hidden)


def intermediate(x: tf.Tensor, index: int, config: BertConfig, mode: Mode) -> tf.Tensor:
    """Apply the feed-forward block's first dense layer and its activation, which may be gated."""
    gated, width = config.design.gated, config.sizes[index].intermediate_size
    wide = dense(x, ["dense"], width * (2 if gated else 1), config, mode)
    if not gated:
        return activation(wide, config.hidden_act, mode)
    wide, gate = tf.split(wide, 2, axis=1)
    return activation(wide, config.hidden_act, mode) * gate


def output_projection(
    x: tf.Tensor, selection: Selection, config: BertConfig, mode: Mode
) -> tf.Tensor:
    """Project the selected rows `x` to width H, and apply dropout."""
    x = dense(x, ["dense"], config.hidden_size, config, mode)
    return selection.dropout(x, config.hidden_dropout_prob, mode)


def add_convolved(
    hidden: tf.Tensor,
    embedded: tf.Tensor,
    kind: Convolution,
    packing: Packing,
    config: BertConfig,
    mode: Mode,
) -> tf.Tensor:
    """Add DeBERTa-v2's convolution of the embeddings, as one product over stacked neighbours."""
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
