"""BERT's attention, for models with absolute position embeddings.

Shapes: B windows of L positions hold T real tokens of width H; there are N heads of size D.
"""

from __future__ import annotations

from functools import partial

import tensorflow.compat.v1 as tf

from models import kernels
from models.config import BertConfig
from models.layers import Mode, dense, drop, make_up_for_dropout
from models.packing import HeadSplitter, Packing


class Attention:
    """Multi-head self-attention. One is built for a batch, for all layers with this many heads."""

    shared: tuple[tf.Tensor, ...] = ()  # trainable tensors that every layer's call is given

    def __init__(self, packing: Packing, config: BertConfig, heads: int) -> None:
        self.packing, self.config = packing, config
        self.heads, self.head_size = heads, config.head_size
        self.width = heads * self.head_size  # H, unless heads were pruned
        self.splitter = HeadSplitter(packing, self.heads, self.head_size)

    def __call__(self, hidden: tf.Tensor, *shared: tf.Tensor, layer: int, mode: Mode) -> tf.Tensor:
        """Project [T, H] states to queries, keys and values, and return the [T, H] context."""
        config = self.config
        scopes = ["qkv"] if config.design.fused_qkv else ["query", "key", "value"]
        with tf.variable_scope("self"):
            qkv = dense(hidden, scopes, 3 * self.width // len(scopes), config, mode)
            context = self.context(qkv, *shared, layer=layer, mode=mode)
            # Rescaling the context is cheaper than rescaling the attention weights.
            return make_up_for_dropout(context, config.attention_probs_dropout_prob, mode)

    def context(self, qkv: tf.Tensor, *shared: tf.Tensor, layer: int, mode: Mode) -> tf.Tensor:
        """Compute the [T, H] context from [T, 3 * H] queries, keys and values."""
        query, key, value = self.splitter.split(qkv, mode.training)  # [B, N, L, D]
        return self.over_windows(query * self.head_size**-0.5, key, value, mode=mode)

    def over_windows(self, *operands: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Attend over whole windows, given the operands of `kernels.attention`. Return [T, H]."""
        penalty = self.packing.padding_penalty(operands[0].dtype)[:, None, None, :]
        return self.splitter.merge(self.weigh(*operands, penalty=penalty, mode=mode))

    def weigh(self, *operands: tf.Tensor, penalty: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Apply `kernels.attention` with the additive mask `penalty`, and with dropout."""
        kernel = partial(
            kernels.attention,
            penalty=penalty,
            drop=partial(drop, rate=self.config.attention_probs_dropout_prob, mode=mode),
            precision=mode.precision,
        )
        return mode.apply(kernel, *operands)
