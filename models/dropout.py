"""Dropout's masks, which are pure functions of a seed, so that a resumed run repeats them.

An uncompiled graph draws a stream of random bits for each micro-batch. A compiled graph hashes
each element's coordinates in the step's batch instead. Its masks then do not depend on how that
batch is cut, padded or shared among ranks, and XLA fuses the hash into the op that uses it.

Shapes: B windows of L positions hold T packed rows; attention has N heads.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

# Signed, since TensorFlow 1 cannot multiply unsigned integers. They wrap around alike.
_GOLDEN_RATIO, _MURMUR_1, _MURMUR_2 = (
    np.array([0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35], np.uint32).view(np.int32).tolist()
)
_HEAD_STRIDE = 2**20  # more than any window's length


class Keys(NamedTuple):
    """Random int32 keys for the rows that dropout may be applied to."""

    batch: tf.Tensor  # a scalar, the same in all of a step's micro-batches
    windows: tf.Tensor  # [B]
    positions: tf.Tensor  # [B, L]
    tokens: tf.Tensor  # [T]
    blocks: tf.Tensor | None = None  # see `in_blocks`
    shared: bool = False  # see `for_whole_batch`


def draw_keys(seed: int, batch_index: int, places: np.ndarray) -> np.ndarray:
    """Return the key of a step's batch, and then those of the windows at `places` in it."""
    random = np.random.RandomState([seed, batch_index, _HEAD_STRIDE])
    return random.randint(-(2**31), 2**31, places.max() + 2, np.int32)[np.append(0, places + 1)]


def expand_keys(drawn: tf.Tensor, length: tf.Tensor, rows: tf.Tensor) -> Keys:
    """Derive each token's key from the result of `draw_keys`. `rows` are those of `Packing`."""
    positions = _hash(drawn[1:, None], tf.range(length))
    return Keys(drawn[0], drawn[1:], positions, tf.gather(tf.reshape(positions, [-1]), rows))


def in_blocks(keys: Keys | None, queries: tf.Tensor) -> Keys | None:
    """Adapt `keys` to local attention, whose blocks hold the packed rows `queries`, [K, C]."""
    return keys and keys._replace(blocks=tf.gather(keys.tokens, queries))


def for_whole_batch(keys: Keys | None) -> Keys | None:
    """Adapt `keys` to a table that all windows share."""
    return keys and keys._replace(shared=True)


def keep_mask(x: tf.Tensor, rate: float, seed: tf.Tensor, keys: Keys | None) -> tf.Tensor:
    """Return ones and zeros like `x`. The upper half of `seed[0]` identifies the call site."""
    lowest_kept = int(rate * 2**16) - 2**15
    if keys:
        rows, columns = _coordinates(x, keys)
        bits = _hash(_hash(rows, tf.cast(seed[0] // 2**32, tf.int32)), columns)
        return tf.cast(bits >= lowest_kept << 16, x.dtype)
    # Random bits are expensive, so each element gets 16 of them and not a float's 32.
    size = tf.size(x)
    words = tf.random.stateless_uniform([(size + 3) // 4], seed, -(2**63), 2**63 - 1, tf.int64)
    draws = tf.reshape(tf.bitcast(words, tf.int16), [-1])
    return tf.reshape(tf.cast(draws >= lowest_kept, x.dtype)[:size], tf.shape(x))


def _coordinates(x: tf.Tensor, keys: Keys) -> tuple[tf.Tensor, tf.Tensor]:
    """Return a key for each row of `x` and a number for each column. Both broadcast to `x`."""
    shape = tf.shape(x)
    if x.shape.ndims == 4:  # attention weights
        columns = tf.range(shape[1])[:, None, None] * _HEAD_STRIDE + tf.range(shape[3])
        if keys.blocks is None:
            return keys.positions[:, None, :, None], columns
        # A block may start anywhere in a window, so count each column from its own query.
        return keys.blocks[:, None, :, None], columns - tf.range(shape[2])[:, None]

    count = shape[0]
    if keys.shared:
        rows = _hash(keys.batch, tf.range(count))
    else:
        # The rows are tokens or windows. Any others, in a custom head, are keyed by their order.
        tokens, windows = tf.size(keys.tokens), tf.size(keys.windows)
        known = tf.concat([keys.tokens, keys.windows, _hash(keys.windows[0], tf.range(count))], 0)
        otherwise = tf.where(tf.equal(count, windows), tokens, tokens + windows)
        rows = tf.slice(known, [tf.where(tf.equal(count, tokens), 0, otherwise)], [count])
    columns = tf.reshape(tf.range(tf.reduce_prod(shape[1:])), shape[1:])
    return tf.reshape(rows, tf.concat([[count], tf.ones_like(shape[1:])], 0)), columns


def _hash(key: tf.Tensor, counter: tf.Tensor) -> tf.Tensor:
    """SplitMix with 32 bits: step along a Weyl sequence, then apply MurmurHash3's finaliser."""
    x = key + counter * _GOLDEN_RATIO
    x = _xor_shift(x, 16) * _MURMUR_1
    x = _xor_shift(x, 13) * _MURMUR_2
    return _xor_shift(x, 16)


def _xor_shift(x: tf.Tensor, bits: int) -> tf.Tensor:
    shifted = tf.bitwise.bitwise_and(tf.bitwise.right_shift(x, bits), 2 ** (32 - bits) - 1)
    return tf.bitwise.bitwise_xor(x, shifted)
