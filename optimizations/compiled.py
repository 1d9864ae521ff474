"""The training step as XLA programs.

A lone rank has one, or with accumulation one for the gradients and one for the update. Several
ranks also split the gradients' program in two, so that the all-reduce can start in between.
"""

from __future__ import annotations

from functools import wraps
from typing import Callable, List, Sequence, Tuple, TypeVar

import tensorflow.compat.v1 as tf

from optimizations import state
from optimizations.gradients import buckets, sum_over_ranks
from optimizations.overlap import Remainder, split_backward_pass
from optimizations.tf_optimization import Optimizer

COMPILES_FUNCTIONS = not tf.__version__.startswith("1.")  # TensorFlow 1 inlines and clusters them

T = TypeVar("T")
_Results = Tuple[List[tf.Tensor], List[tf.Tensor]]  # the terms to add up, and any other tensors


def compile_ops(build: Callable[[], T]) -> T:
    """Add the ops that `build` makes to the default graph as one node, which XLA must compile.

    Unlike automatic clustering, this gives the same program on every device. `build` may use the
    graph's tensors, and `tf.get_variable`. XLA compiles it again for each shape of those tensors.
    """

    def outside(getter: Callable[..., tf.Variable], *args: object, **named: object) -> tf.Variable:
        with tf.init_scope():
            return getter(*args, **named)

    flag = "jit_compile" if COMPILES_FUNCTIONS else "experimental_compile"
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
        self._accumulates = accumulate
        self._sums: list[tf.Variable] = []

        def gradients() -> list[tf.Tensor]:
            *terms, share = self._differentiate(loss(), dense=True)
            return [*map(state.pack, buckets(terms)), share]

        def accumulated() -> tf.Tensor:
            terms = gradients()
            self._add_to_new_sums(terms)
            return terms[-1]

        def update(terms: Sequence[tf.Tensor]) -> tf.Tensor:
            report = self._apply(terms, self._schedule())
            for total in self._sums:
                total.assign(tf.zeros(total.shape), read_value=False)
            return report

        def step() -> tf.Tensor:
            return update(gradients())

        def reduced_update() -> tf.Tensor:
            return update([tf.cast(total, tf.float32) for total in totals])

        if self._hvd:
            totals = self._reduce_with_overlap(gradients)
            self.report = compile_ops(reduced_update)
        elif accumulate:
            self.local_op, totals = compile_ops(accumulated).op, self._sums
            with tf.control_dependencies([self.local_op]):
                self.report = compile_ops(reduced_update)
        else:
            self.report = compile_ops(step)
            self.local_op = self.report.op
        if accumulate:
            self.accumulate_op = self.local_op
        self.train_op = self.report.op

    def _reduce_with_overlap(self, gradients: Callable[[], list[tf.Tensor]]) -> list[tf.Tensor]:
        """Sum `gradients` over ranks. The upper buckets leave while the lower ones are computed."""
        assert self._hvd
        remainder: Remainder | None = None

        def first_gradients() -> _Results:
            nonlocal remainder
            terms = gradients()
            remainder = split_backward_pass(terms) if COMPILES_FUNCTIONS else None
            if remainder is None:
                return terms, []
            return terms[len(remainder.buckets) :], remainder.handed_over()

        def remaining_gradients() -> _Results:
            assert remainder
            return remainder.build(handed_over), []

        upper, handed_over = self._compile_gradients(first_gradients)
        if remainder is None:
            return list(self._over_ranks(upper))

        # On a GPU, an all-reduce waits for every kernel that was launched before it. The executor
        # starts an op's consumers before the ops that only wait for it, so one op hands over all
        # the buckets, and the second program waits for that op. Horovod's own cast to float16
        # would come between it and the all-reduces.
        dtype = tf.float16 if self._reduce_in_float16 else tf.float32
        upper = tf.identity_n([*(tf.cast(each, dtype) for each in upper[:-1]), upper[-1]])
        upper_totals = self._over_ranks(upper)
        with tf.control_dependencies([upper[0].op]):
            lower, _ = self._compile_gradients(remaining_gradients)
        return [*sum_over_ranks(lower, self._hvd, self._reduce_in_float16), *upper_totals]

    def _compile_gradients(self, build: Callable[[], _Results]) -> _Results:
        """Compile `build` as the new `local_op`. With accumulation, sums replace its terms."""
        earlier = len(self._sums)

        @wraps(build)  # which names it in XLA's dumps and profiles
        def program() -> tuple[tf.Tensor, list[tf.Tensor], list[tf.Tensor]]:
            terms, others = build()
            if self._accumulates:
                self._add_to_new_sums(terms)
            # Without a result there would be no op to run.
            return tf.zeros([0]), [] if self._accumulates else terms, others

        done, terms, others = compile_ops(program)
        self.local_op = done.op
        if not self._accumulates:
            return terms, others
        with tf.control_dependencies([done]):  # a sum that XLA returned would be a copy
            return [total.read_value() for total in self._sums[earlier:]], others

    def _add_to_new_sums(self, terms: Sequence[tf.Tensor]) -> None:
        for term in terms:
            with tf.init_scope():
                self._sums.append(_local_zeros(term.shape.as_list()))
            self._sums[-1].assign_add(term, read_value=False)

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
