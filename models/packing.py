"""Convert between a padded batch and its real tokens, so that dense layers never see padding.

Shapes: B windows of L positions hold T real tokens; attention has N heads of size D.
"""

from __future__ import annotations

import tensorflow.compat.v1 as tf

from models.custom_gradient import with_gradient
from models.landmarks import marked

MASKED = -10000.0  # zero after a softmax, yet finite in float16


class Packing:
    """Where each of the T packed rows lies in the [B, L] batch.

    `rows` lists the flat positions to compute: by default those where `mask` is set. A caller
    may add padded ones after them, to round T up. Feeding them spares a GPU the wait for their
    count.
    """

    def __init__(self, mask: tf.Tensor, rows: tf.Tensor | None = None) -> None:
        self.real = tf.cast(mask, tf.bool)  # [B, L]
        self.shape = tf.shape(mask)
        if rows is None:
            rows = tf.cast(tf.where(tf.reshape(self.real, [-1]))[:, 0], tf.int32)
        self.rows = rows  # [T]
        self.positions = rows % self.shape[1]  # [T]

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """Pack [B, L] into [T]."""
        return tf.gather(tf.reshape(padded, [-1]), self.rows)

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """Unpack [T, ...] into [B, L, ...], with zeros for padding."""
        operands = packed, self.rows, tf.size(self.real)
        flat = marked("scatter", operands, tf.unsorted_segment_sum(*operands))
        return tf.reshape(flat, [self.shape[0], self.shape[1], *packed.shape.as_list()[1:]])

    def row_numbers(self) -> tf.Tensor:
        """Return the packed row at each of the [B, L] positions, or 0 where none is computed."""
        return self.unpack(tf.range(tf.size(self.rows)))

    def within_range(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Clip `rows` to the T packed rows. Also return whether each was in range."""
        nearest = tf.minimum(tf.maximum(rows, 0), tf.size(self.rows) - 1)
        return nearest, tf.equal(nearest, rows)

    def are_near(self, here: tf.Tensor, there: tf.Tensor, reach: int) -> tf.Tensor:
        """Tell whether row `there` is a real token in the window of `here`, within `reach`."""
        # Space the windows more than `reach` apart, and move padding out of every token's reach.
        places = self.rows + self.rows // self.shape[1] * reach
        real = self.pack(tf.cast(self.real, tf.int32))
        apart = tf.gather(places, here) - tf.gather((places + reach + 1) * real - reach - 1, there)
        return tf.abs(apart) <= reach

    def padding_penalty(self, dtype: tf.DType) -> tf.Tensor:
        """Return the additive mask, [B, L], that makes a softmax ignore padding."""
        return tf.cast(MASKED * (1.0 - tf.cast(self.real, tf.float32)), dtype)


class HeadSplitter:
    """Split packed rows into padded attention heads and back, in one gather each way."""

    def __init__(self, packing: Packing, heads: int, head_size: int) -> None:
        self.packing, self.heads, self.head_size = packing, heads, head_size
        batch, length = packing.shape[0], packing.shape[1]
        head, part = tf.range(heads), tf.range(3)
        # Padding borrows row 0: as a key it is masked, and as a query it is never read.
        row = packing.row_numbers()[:, None, :]  # [B, 1, L]
        window = (packing.rows // length)[:, None]  # [T, 1]

        # Both layouts are seen as lists of head-sized vectors; these index one from the other.
        self._padded = row * heads + head[:, None]  # [B, N, L]
        self._packed = (window * heads + head) * length + packing.positions[:, None]  # [T, N]
        self._padded_qkv = (row * 3 + part[:, None, None, None]) * heads + head[:, None]
        self._packed_qkv = self._packed[:, None, :] + part[:, None] * (batch * heads * length)

    def split(self, qkv: tf.Tensor, training: bool) -> list[tf.Tensor]:
        """Split [T, 3 * N * D] into query, key and value, each [B, N, L, D]."""
        if not training:  # onnxruntime would copy all three again to unstack them
            return [self._take(qkv, indices) for indices in tf.unstack(self._padded_qkv, 3)]
        shape = [-1, 3 * self.heads * self.head_size]

        def gradient(padded: tf.Tensor) -> list[tf.Tensor]:
            return [tf.reshape(self._take(padded, self._packed_qkv), shape)]

        return list(
            tf.unstack(with_gradient(self._take(qkv, self._padded_qkv), gradient, [qkv]), 3)
        )

    def merge(self, context: tf.Tensor) -> tf.Tensor:
        """Merge [B, N, L, D] into [T, N * D]."""

        def gradient(packed: tf.Tensor) -> list[tf.Tensor]:
            real = tf.cast(self.packing.real, packed.dtype)[:, None, :, None]
            return [self._take(packed, self._padded) * real]

        packed = tf.reshape(self._take(context, self._packed), [-1, self.heads * self.head_size])
        return with_gradient(packed, gradient, [context])

    def _take(self, source: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(source, [-1, self.head_size]), indices)
