"""Sum gradients: over a rank's micro-batches, then over ranks."""

from __future__ import annotations

from types import ModuleType
from typing import Iterator, Sequence

import tensorflow.compat.v1 as tf

from optimizations.state import zeros

BUCKET_FLOATS = 8 * 2**20


class Accumulator:
    """Running sums in local variables, which are neither saved nor broadcast."""

    def __init__(self, shapes: Sequence[Sequence[int]]) -> None:
        local = [tf.GraphKeys.LOCAL_VARIABLES]
        self._sums = [
            tf.Variable(zeros(shape), trainable=False, collections=local, use_resource=False)
            for shape in shapes
        ]

    def add(self, terms: Sequence[tf.Tensor | tf.IndexedSlices]) -> list[tf.Tensor]:
        """Add one term to each sum in place, and return the sums."""
        return [_add(total, term) for total, term in zip(self._sums, terms)]

    def clear(self) -> tf.Operation:
        return tf.group([total.assign(zeros(total.shape.as_list())) for total in self._sums])


def densify(gradient: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    return tf.unsorted_segment_sum(gradient.values, gradient.indices, gradient.dense_shape[0])


def sum_over_ranks(
    tensors: Sequence[tf.Tensor], hvd: ModuleType, as_float16: bool
) -> list[tf.Tensor]:
    """All-reduce in fixed buckets, each of which leaves as soon as the backward pass has filled it.

    Horovod's own fusion depends on timing, and with it the order of additions and the last bits.
    """
    compression = hvd.Compression.fp16 if as_float16 else hvd.Compression.none
    return [
        total
        for bucket in buckets(tensors)
        for total in hvd.grouped_allreduce(bucket, op=hvd.Sum, compression=compression)
    ]


def _add(total: tf.Variable, term: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    if not isinstance(term, tf.IndexedSlices):
        return tf.assign_add(total, term)
    # Threads would add up a repeated row in any order, so hand each row over once.
    rows, row_of_value = tf.unique(term.indices)
    values = tf.unsorted_segment_sum(term.values, row_of_value, tf.size(rows))
    return tf.scatter_add(total, rows, values)


def buckets(tensors: Sequence[tf.Tensor]) -> Iterator[list[tf.Tensor]]:
    """Group neighbouring tensors. Each group but the last has at least `BUCKET_FLOATS`."""
    bucket: list[tf.Tensor] = []
    for tensor in tensors:
        bucket.append(tensor)
        if sum(member.shape.num_elements() for member in bucket) >= BUCKET_FLOATS:
            yield bucket
            bucket = []
    if bucket:
        yield bucket
