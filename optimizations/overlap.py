"""Split a traced backward pass in two, so that the first part's gradients leave during the second.

XLA hands over a program's results only when all of it has run. So the first program returns only
the upper layers' gradients and what the rest needs, and XLA drops its unused ops. Those ops are
copied into a second program. The split follows from the graph alone, so it suits any network.
"""

from __future__ import annotations

from typing import Collection, Iterable, Sequence

import tensorflow.compat.v1 as tf

# A second program has its own launch and compilation, so it must hide this share of the work.
_LEAST_HIDDEN = 0.05

_READS = {"ReadVariableOp", "ResourceGather", "VariableShape"}
_SHAPE_READERS = {"Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"}
# Only the program that computes such a result knows its shape.
_DYNAMIC_SHAPES = {"Where", "Unique", "UniqueV2", "DynamicPartition"}


def split_backward_pass(terms: Sequence[tf.Tensor]) -> Remainder | None:
    """Choose how many of the first buckets to leave to a second program, if that pays and is safe.

    `terms` are the buckets of gradients, from the embeddings up, and then the loss. Sending a float
    is assumed to take as long as one multiply-add for each token, which lies between the cost on
    NVLink and on PCIe. For BERT-base, that puts the split above the fourth layer.
    """
    needed = _ancestors(terms)
    if any(op.type in _DYNAMIC_SHAPES for op in needed):
        return None
    work = sum(map(_multiply_adds, needed))
    early: set[tf.Operation] = set()
    # By the count of buckets left: the shorter of computing those, and of sending the others.
    hidden, work_left = {0: _LEAST_HIDDEN * work}, work
    for count in range(len(terms) - 2, 0, -1):
        added = _ancestors(terms[count:], known=early)
        early |= added
        work_left -= sum(map(_multiply_adds, added))
        hidden[count] = min(work_left, sum(each.shape.num_elements() for each in terms[count:]))
    count = max(hidden, key=hidden.__getitem__)
    if not count:
        return None
    remainder = Remainder(terms[:count], early=_ancestors(terms[count:]))
    return remainder if remainder.is_separable() else None


class Remainder:
    """What is left to compute of `buckets`, once the first program has run the ops `early`.

    Activations cross from one program to the other. Whatever follows from feeds and shapes alone
    is computed again: XLA needs shapes as constants, and fuses dropout's masks into their users.
    """

    def __init__(self, buckets: Sequence[tf.Tensor], early: set[tf.Operation]) -> None:
        self.buckets, self._graph = buckets, buckets[0].graph
        ops = self._graph.get_operations()
        crossing = _not_to_repeat(ops) & early
        copied, pending = set(), [each.op for each in buckets]
        while pending:
            op = pending.pop()
            if op not in copied and op.type != "Placeholder":
                copied.add(op)
                pending += [x.op for x in _inputs(op) if x.op not in crossing]
        self._ops = [op for op in ops if op in copied]

        self._needs_values: dict[str, bool] = {}  # by the name of each tensor that crosses
        for op in self._ops:
            for x in _inputs(op):
                if x.op in crossing:
                    needed = op.type not in _SHAPE_READERS
                    self._needs_values[x.name] = needed or self._needs_values.get(x.name, False)

    def is_separable(self) -> bool:
        """Check that no loop's state would cross, and that no op to copy has a side effect."""
        opaque = any(x.dtype in (tf.variant, tf.resource) for x in self._crossing())
        return not opaque and all(map(_is_repeatable, self._ops))

    def handed_over(self) -> list[tf.Tensor]:
        """Return what the first program must add to its results. Call it while that is traced."""
        return [x if self._needs_values[x.name] else _empty_like(x) for x in self._crossing()]

    def build(self, handed_over: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Copy the remaining ops into the default graph, and return the buckets there."""
        copies = {inner.name: outer for outer, inner in self._graph.captures}
        for x, given in zip(self._crossing(), handed_over):
            has_values = self._needs_values[x.name]
            copies[x.name] = given if has_values else tf.zeros(tf.shape(given)[1:], x.dtype)
        for op in self._ops:
            copy = tf.get_default_graph().create_op(
                op.type,
                [copies[x.name] for x in _inputs(op)],
                [x.dtype for x in op.outputs],
                name=op.name,
                # Private attributes may name ops of the first program.
                attrs={key: value for key, value in op.node_def.attr.items() if key[0] != "_"},
            )
            for x, copied in zip(op.outputs, copy.outputs):
                copied.set_shape(x.shape)
                copies[x.name] = copied
        return [copies[each.name] for each in self.buckets]

    def _crossing(self) -> list[tf.Tensor]:
        return [self._graph.get_tensor_by_name(name) for name in self._needs_values]


def _not_to_repeat(ops: Sequence[tf.Operation]) -> set[tf.Operation]:
    """Return the ops whose results depend on weights or other state. `ops` are in graph order."""
    found: set[tf.Operation] = set()
    for op in ops:
        inherits = op.type not in _SHAPE_READERS and any(x.op in found for x in _inputs(op))
        if inherits or op.type in _READS - _SHAPE_READERS or not _is_repeatable(op):
            found.add(op)
    # A weight itself is read again, since handing it over would copy it.
    return {op for op in found if op.type != "ReadVariableOp" or not _is_repeatable(op)}


def _is_repeatable(op: tf.Operation) -> bool:
    """Check that a copy of `op` in another program would give the same results."""
    if op.type in _READS:
        return all(user.type in _READS for user in _inputs(op)[0].consumers())
    calls = any(attribute.type in ("func", "list(func)") for attribute in op.op_def.attr)
    return not (op.op_def.is_stateful or calls)


def _inputs(op: tf.Operation) -> list[tf.Tensor]:
    """Return the inputs of `op`, seen through identities, so that none crosses under two names."""
    inputs = []
    for x in op.inputs:
        while x.op.type in ("Identity", "IdentityN"):
            x = x.op.inputs[x.value_index]
        inputs.append(x)
    return inputs


def _ancestors(
    tensors: Iterable[tf.Tensor], known: Collection[tf.Operation] = ()
) -> set[tf.Operation]:
    """Return the ops that compute `tensors`, except the `known` ones and their own ancestors."""
    found, pending = set(), [x.op for x in tensors]
    while pending:
        op = pending.pop()
        if op not in found and op not in known:
            found.add(op)
            pending += [x.op for x in _inputs(op)]
    return found


def _multiply_adds(op: tf.Operation) -> int:
    """Count a dense product's work for one token: the size of its weight, whose shape is static."""
    if op.type != "MatMul":
        return 0
    return max(x.shape.num_elements() or 0 for x in (*op.inputs, *op.outputs))


def _empty_like(x: tf.Tensor) -> tf.Tensor:
    """Return a tensor of no bytes that carries the shape of `x`, which XLA then need not store."""
    return tf.zeros(tf.concat([[0], tf.shape(x)], 0))
