"""The training step as XLA programs: one for a lone rank that needs no accumulation, else two."""

from __future__ import annotations

from typing import Callable, Sequence, TypeVar

import tensorflow.compat.v1 as tf

from optimizations import state
from optimizations.gradients import buckets
from optimizations.tf_optimization import Optimizer

T = TypeVar("T")


def compile_ops(build: Callable[[], T]) -> T:
    """Add the ops that `build` makes to the default graph as one node, which XLA must compile.

    Unlike automatic clustering, this gives the same program on every device. `build` may use the
    graph's tensors, and `tf.get_variable`. XLA compiles it again for each shape of those tensors.
    """

    def outside(getter: Callable[..., tf.Variable], *args: object, **named: object) -> tf.Variable:
        with tf.init_scope():
            return getter(*args, **named)

    flag = "experimental_compile" if tf.__version__.startswith("1.") else "jit_compile"
    root = tf.get_variable_scope()
    with tf.variable_scope(root, custom_getter=outside, auxiliary_name_scope=False):
        return tf.function(build, autograph=False, **{flag: True})()


class CompiledOptimizer(Optimizer):
    """Takes as its `loss` a function that builds the loss. Only Horovod's ops stay outside XLA.

    Gradients and slots lie in flat buckets. Horovod sends a bucket without copying it first, and
    the host has a few dozen slots to look up at each launch instead of hundreds.
    `global_step` and `loss_scale` are resource variables: fetched beside `train_op`, they may be
    those before the update. `report` is never stale.

    Attributes:
        local_op: computes a micro-batch without waiting for another rank. It may change any state.
    """

    _compiled = True

    def _build(self, loss: Callable[[], tf.Tensor], accumulate: bool, sparse_sums: bool) -> None:
        sums: list[tf.Variable] = []

        def gradients() -> list[tf.Tensor]:
            *terms, share = self._differentiate(loss(), dense=True)
            return [*map(state.pack, buckets(terms)), share]

        def accumulated() -> tf.Tensor:
            terms = gradients()
            with tf.init_scope():
                sums.extend(_local_zeros(term.shape.as_list()) for term in terms)
            for total, term in zip(sums, terms):
                total.assign_add(term, read_value=False)
            return terms[-1]

        def update(terms: Sequence[tf.Tensor]) -> tf.Tensor:
            report = self._apply(terms, self._schedule())
            for total in sums:
                total.assign(tf.zeros(total.shape), read_value=False)
            return report

        def step() -> tf.Tensor:
            return update(gradients())

        def reduced_update() -> tf.Tensor:
            return update(totals if self._hvd else [total.read_value() for total in sums])

        if not (accumulate or self._hvd):
            self.report = compile_ops(step)
            self.local_op = self.report.op
        elif accumulate:
            self.local_op = self.accumulate_op = compile_ops(accumulated).op
            with tf.control_dependencies([self.accumulate_op]):
                totals = self._over_ranks([total.read_value() for total in sums])
                self.report = compile_ops(reduced_update)
        else:
            own = compile_ops(gradients)
            self.local_op, totals = own[-1].op, self._over_ranks(own)
            self.report = compile_ops(reduced_update)
        self.train_op = self.report.op

    def _move(
        self, gradients: Sequence[tf.Tensor], factor: tf.Tensor, rate: tf.Tensor, finite: tf.Tensor
    ) -> tf.Operation:
        rule, updates = self._rule, []
        direction_of = rule.direction(self.global_step, finite)
        for bucket, gradient in zip(buckets(self._variables), gradients):
            with tf.init_scope():
                slots = [state.packed_slot(bucket, name) for name in rule.slots]
            scaled = tf.math.multiply_no_nan(gradient, factor)
            directions, values = direction_of(scaled, *(each.read_value() for each in slots))
            updates += [each.assign(new, read_value=False) for each, new in zip(slots, values)]
            for weight, direction in zip(bucket, state.unpack(directions, bucket)):
                change = rule.change(weight, direction, *self._rate_and_decay(weight, rate))
                updates.append(weight.assign_sub(change, read_value=False))
        return tf.group(updates)


def _local_zeros(shape: Sequence[int]) -> tf.Variable:
    local = [tf.GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(state.zeros(shape), trainable=False, collections=local, use_resource=True)
