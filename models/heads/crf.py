"""A linear-chain conditional random field over the positions that a mask picks.

`logits` are [B, L, K] and `mask` is bool [B, L]; the chain skips positions where it is false.
`transitions[i, j]`, [K + 1, K + 1], scores tag j after tag i. Tag K is the chain's two ends.
"""

from __future__ import annotations

from typing import Callable

import tensorflow.compat.v1 as tf

_NEVER = -1e9  # finite, so that gradients are


def log_likelihood(
    logits: tf.Tensor, tags: tf.Tensor, mask: tf.Tensor, transitions: tf.Tensor
) -> tf.Tensor:
    """Return the log probability, [B], of `tags`, [B, L]."""
    # The score of one path is the sum over all paths with the others barred, so one pass does both.
    barred = tf.one_hot(tags, logits.shape.as_list()[-1], on_value=0.0, off_value=_NEVER)
    both = tf.concat([logits + barred, logits], 0)
    totals = _sweep(both, tf.concat([mask, mask], 0), transitions, tf.reduce_logsumexp)
    own, every = tf.split(tf.reduce_logsumexp(totals[:, -1] + transitions[:, -1], 1), 2)
    return own - every


def viterbi_scores(logits: tf.Tensor, mask: tf.Tensor, transitions: tf.Tensor) -> tf.Tensor:
    """Return the max-marginals, [B, L, K], relative to the score of the best path.

    Each is the score of the best path through that tag, so their argmax is the Viterbi path.
    Outside the mask they are 0.
    """

    def best(moves: tf.Tensor, axis: int) -> tf.Tensor:
        # Only differences count, and sums over a long chain would lose their last digits.
        return _from_highest(tf.reduce_max(moves, axis))

    forward = _sweep(logits, mask, transitions, best)
    backward = _sweep(_mirrored(logits), _mirrored(mask), tf.transpose(transitions), best)
    through = (forward + _mirrored(backward))[:, :, :-1] - logits  # both sweeps count the logit
    return _from_highest(through) * tf.cast(mask, tf.float32)[:, :, None]


def _sweep(
    logits: tf.Tensor,
    mask: tf.Tensor,
    transitions: tf.Tensor,
    combine: Callable[[tf.Tensor, int], tf.Tensor],
) -> tf.Tensor:
    """Run the forward algorithm: [B, L, K + 1] scores of the paths that end in each tag."""

    def step(scores: tf.Tensor, here: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        emitted, counts = here
        with tf.name_scope("crf_step"):
            moved = combine(scores[:, :, None] + transitions, 1)
            return tf.where_v2(counts > 0, moved + emitted, scores)

    # Two scopes, since tf2onnx confuses an op in the loop with one of its name outside.
    with tf.name_scope("crf_sweep"):
        emitted = tf.pad(logits, [[0, 0], [0, 0], [0, 1]], constant_values=_NEVER)
        start = tf.zeros_like(emitted[:, 0]) + ([_NEVER] * logits.shape.as_list()[-1] + [0.0])
        # On a GPU, TensorFlow 1 cannot step through booleans.
        counted = tf.transpose(tf.cast(mask, tf.float32))[:, :, None]
        steps = (tf.transpose(emitted, [1, 0, 2]), counted)
        return tf.transpose(tf.scan(step, steps, start), [1, 0, 2])


def _from_highest(scores: tf.Tensor) -> tf.Tensor:
    return scores - tf.reduce_max(scores, -1, keepdims=True)


def _mirrored(batch: tf.Tensor) -> tf.Tensor:
    length = tf.shape(batch)[1]
    return tf.gather(batch, length - 1 - tf.range(length), axis=1)
