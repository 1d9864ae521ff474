"""ModernBERT's attention, with rotary positions. Its local layers cost the same for every token.

Shapes: T real tokens lie in K blocks of C, and each block sees W keys; N heads of size D.
"""

from __future__ import annotations

from functools import partial

import numpy as np
import tensorflow.compat.v1 as tf

from models import kernels
from models.attention.plain import Attention
from models.config import BertConfig
from models.dropout import in_blocks
from models.families.design import Rotary
from models.layers import Mode, take_rows
from models.packing import MASKED, Packing

_LARGEST_BLOCK = 64  # smaller blocks score fewer masked keys, but copy each key more often


class RotaryAttention(Attention):
    def __init__(self, packing: Packing, config: BertConfig, heads: int, kind: Rotary) -> None:
        super().__init__(packing, config, heads)
        self._global_every = kind.global_every
        self._global_rotation = self._rotation(
            tf.range(packing.shape[1]), kind.global_base
        )  # [L, D]
        self._local_rotation = self._rotation(
            packing.positions[:, None], kind.local_base
        )  # [T, 1, D]

        # Blocks are cut from the packed rows, across windows, so they hold no padding.
        size, tokens = min(kind.reach + 1, _LARGEST_BLOCK), tf.size(packing.rows)
        firsts = tf.range((tokens + size - 1) // size)[:, None] * size
        queries, _ = packing.within_range(firsts + tf.range(size))  # [K, C]
        keys, in_range = packing.within_range(firsts + tf.range(-kind.reach, size + kind.reach))
        near = packing.are_near(queries[:, :, None], keys[:, None, :], kind.reach)
        seen = tf.cast(near, tf.float32) * tf.cast(in_range, tf.float32)[:, None, :]
        self._penalty = (MASKED * (1.0 - seen))[:, None]  # [K, 1, C, W]
        self._query_rows = queries

        # As in `HeadSplitter`, these index lists of head-sized vectors.
        head, row = tf.range(self.heads), tf.range(tokens)[:, None]
        self._queries = queries[:, None, :] * self.heads + head[:, None]  # [K, N, C]
        self._keys = keys[:, None, :] * self.heads + head[:, None]  # [K, N, W]
        self._packed = (row // size * self.heads + head) * size + row % size  # [T, N]

    def context(self, qkv: tf.Tensor, *shared: tf.Tensor, layer: int, mode: Mode) -> tf.Tensor:
        if layer % self._global_every:
            return self._nearby(qkv, mode)
        query, key, value = self.splitter.split(qkv, mode.training)
        return self.over_windows(
            *self._rotated(query, key, self._global_rotation, mode), value, mode=mode
        )

    def _nearby(self, qkv: tf.Tensor, mode: Mode) -> tf.Tensor:
        def take(vectors: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
            return take_rows(tf.reshape(vectors, [-1, self.head_size]), indices, mode)

        query, key, value = tf.split(tf.reshape(qkv, [-1, 3 * self.heads, self.head_size]), 3, 1)
        query, key = self._rotated(query, key, self._local_rotation, mode)
        blocks = take(query, self._queries), take(key, self._keys), take(value, self._keys)
        mode = mode._replace(dropout_keys=in_blocks(mode.dropout_keys, self._query_rows))
        context = self.weigh(*blocks, penalty=tf.cast(self._penalty, qkv.dtype), mode=mode)
        return tf.reshape(take(context, self._packed), [-1, self.width])

    def _rotation(self, positions: tf.Tensor, base: float) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the cosines and sines that `kernels.rotate` takes, along a new last axis."""
        frequencies = base ** -(np.arange(0, self.head_size, 2) / self.head_size)
        signed = np.concatenate([-frequencies, frequencies]).astype(np.float32)
        angles = tf.expand_dims(tf.cast(positions, tf.float32), -1) * signed
        return tf.cos(angles), tf.sin(angles)

    def _rotated(
        self, query: tf.Tensor, key: tf.Tensor, rotation: tuple[tf.Tensor, tf.Tensor], mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Rotate the query and the key. The query is scaled in the same pass."""

        def rotate(x: tf.Tensor, scale: float) -> tf.Tensor:
            cos, sin = (tf.cast(table * scale, x.dtype) for table in rotation)
            return mode.apply(partial(kernels.rotate, cos=cos, sin=sin), x)

        return rotate(query, self.head_size**-0.5), rotate(key, 1.0)
