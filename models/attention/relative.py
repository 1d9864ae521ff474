"""DeBERTa's disentangled attention, with content-to-position and position-to-content scores.

Shapes: B windows of L positions; N heads of size D; R embeddings of distances, of width H.
"""

from __future__ import annotations

import numpy as np
import tensorflow.compat.v1 as tf

from models import kernels
from models.attention.plain import Attention
from models.config import BertConfig
from models.dropout import for_whole_batch
from models.families.design import Relative
from models.layers import Mode, dense, dropout, layer_norm, take_rows, weight
from models.packing import Packing


class RelativeAttention(Attention):
    def __init__(
        self, packing: Packing, config: BertConfig, heads: int, kind: Relative, mode: Mode
    ) -> None:
        super().__init__(packing, config, heads)
        self._kind = kind
        with tf.variable_scope("encoder/relative"):
            shape = [2 * (kind.buckets or kind.longest), config.hidden_size]
            table = weight("embeddings", shape, config).value()
            table = layer_norm(table, config, mode) if kind.normed else table
            self.shared = (tf.cast(table, mode.precision.dtype),)

        # Each token is scored against 2L relative positions, whose sign is reversed for a key.
        length, farthest = packing.shape[1], config.max_position_embeddings
        ahead = tf.range(2 * length) - length
        rows = embedding_rows(np.arange(-farthest, farthest + 1), kind)
        self._rows = {
            term: tf.gather(rows, tf.minimum(tf.maximum(farthest + distances, 0), 2 * farthest))
            for term, distances in {"c2p": -ahead, "p2c": ahead}.items()
        }

    def context(self, qkv: tf.Tensor, *shared: tf.Tensor, layer: int, mode: Mode) -> tf.Tensor:
        query, key, value = self.splitter.split(qkv, mode.training)
        scale = (self.head_size * (1 + len(self._kind.terms))) ** -0.5
        query *= scale
        with tf.variable_scope("relative"):
            once = mode._replace(dropout_keys=for_whole_batch(mode.dropout_keys))
            table = dropout(shared[0], self.config.hidden_dropout_prob, once)
        terms = []
        if "c2p" in self._kind.terms:
            terms.append(_scores(query, self._project(table, "c2p", "key", mode), mode))
        if "p2c" in self._kind.terms:
            by_key = _scores(key, self._project(table, "p2c", "query", mode) * scale, mode)
            terms.append(tf.transpose(by_key, [0, 1, 3, 2]))
        return self.over_windows(query, key, value, *terms, mode=mode)

    def _project(self, table: tf.Tensor, term: str, role: str, mode: Mode) -> tf.Tensor:
        """Project the [R, H] relative position embeddings to [N, D, 2L]."""
        scope = role if self._kind.shares_projections else f"pos_{role}"
        embedded = take_rows(table, self._rows[term], mode)
        projected = dense(embedded, [scope], self.width, self.config, mode)
        return tf.reshape(tf.transpose(projected), [self.heads, self.head_size, -1])


def embedding_rows(distances: np.ndarray, kind: Relative) -> np.ndarray:
    """Map each relative position, query minus key, to the row of its embedding."""
    near, span = kind.buckets // 2, kind.buckets or kind.longest
    if kind.buckets:
        size = np.maximum(np.abs(distances), near)
        share = np.log(size / near) / np.log((kind.longest - 1) / near)
        coarse = np.sign(distances) * (near + np.ceil(share * (near - 1)))
        distances = np.where(size > near, coarse, distances)
    return np.clip(distances + span, 0, 2 * span - 1).astype(np.int32)


def _scores(tokens: tf.Tensor, distances: tf.Tensor, mode: Mode) -> tf.Tensor:
    """Score [B, N, L, D] tokens against [N, D, 2L] relative positions, giving [B, N, L, L]."""
    return mode.apply(kernels.unskew, mode.precision.matmul(tokens, distances))
