"""One training step, from a loss to new weights."""

from __future__ import annotations

from types import ModuleType
from typing import Callable, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from optimizations import state
from optimizations.average import MovingAverage
from optimizations.gradients import Accumulator, densify, sum_over_ranks
from optimizations.loss_scale import DEFAULT_SCALE, LossScale
from optimizations.rules import AdamW, Move, Rule
from optimizations.schedule import Decay, warm_up_then_decay


class Update(NamedTuple):
    """The figures of one step, over all ranks, in the order of `Optimizer.report`."""

    applied: bool
    loss: float
    lr: float
    loss_scale: float  # for the next attempt
    grad_norm: float  # before clipping


class Optimizer:
    """Scale the loss, differentiate, reduce over ranks, unscale, clip and update.

    `hvd` is the `horovod.tensorflow` module. Ranks' gradients are averaged, or summed with
    `loss_is_share`. With `accumulate`, `loss` is one micro-batch's share of the step's loss: run
    `accumulate_op` on each of a rank's micro-batches but the last, and `train_op` on that.
    `sparse_sums` adds only the embedding rows that a micro-batch used. That is faster on a CPU,
    but their count makes a GPU wait, and a GPU's op determinism refuses it.
    `rate_share` gives each variable, by name, its share of the rate. One of 0 is frozen: it has
    no gradient and no slots. Biases and LayerNorm have no weight decay.

    A gradient that is not finite on any rank skips the update on all, and leaves `global_step`
    alone. Fetched beside `train_op`, `global_step` and `loss_scale` are those after the update.

    Attributes:
        train_op, accumulate_op, global_step, loss_scale, learning_rate
        report: the fields of `Update`, as one float32 vector. Fetch it beside `train_op`.
        averages: with an `average_decay`, each trained variable's moving average, by its name.
    """

    _compiled = False

    def __init__(
        self,
        loss: tf.Tensor,
        init_lr: float,
        num_train_steps: int,
        num_warmup_steps: int | None,
        hvd: ModuleType | None = None,
        use_fp16: bool = False,
        loss_count: int = 1000,
        clip_norm: float | None = 1.0,
        init_loss_scale: float | None = 2**16,
        *,
        rule: Rule | None = None,
        decay: Decay | None = None,
        dynamic_loss_scale: bool = True,
        loss_is_share: bool = False,
        accumulate: bool = False,
        reduce_in_float16: bool = False,
        sparse_sums: bool = False,
        rate_share: Callable[[str], float] = lambda name: 1.0,
        average_decay: float | None = None,
    ) -> None:
        self._counters = state.step_counters(self._compiled)
        self.global_step = self._counters[0]
        self._schedule = lambda: warm_up_then_decay(
            init_lr,
            self.global_step,
            _whole(num_warmup_steps),
            _whole(num_train_steps),
            decay or Decay(),
        )
        self.learning_rate = self._schedule()
        self._scale = LossScale(
            (init_loss_scale or DEFAULT_SCALE) if use_fp16 else 1.0,
            period=int(loss_count) if use_fp16 and dynamic_loss_scale else None,
            compiled=self._compiled,
        )
        self.loss_scale = self._scale.value
        self._hvd = hvd if hvd is not None and hvd.size() > 1 else None
        self._copies = self._hvd.size() if self._hvd and not (loss_is_share or accumulate) else 1
        self._reduce_in_float16, self._clip_norm = reduce_in_float16, clip_norm
        self._rule, self._rate_share = rule or AdamW(), rate_share
        self._average_decay = average_decay
        self.averages: dict[str, tf.Variable] = {}
        self._build(loss, accumulate, sparse_sums)

    def _build(self, loss: tf.Tensor, accumulate: bool, sparse_sums: bool) -> None:
        terms = self._differentiate(loss, dense=not (accumulate and sparse_sums))
        if accumulate:
            accumulator = Accumulator([*(each.shape.as_list() for each in self._variables), []])
            terms = accumulator.add(terms)
            self.accumulate_op = tf.group(terms)
        self.report = self._apply(self._over_ranks(terms), self.learning_rate)
        with tf.control_dependencies([self.report]):
            self.train_op = tf.group(self.report, accumulator.clear() if accumulate else [])

    def _differentiate(self, loss: tf.Tensor, dense: bool) -> list[tf.Tensor]:
        """Return the scaled gradients and then the loss. Note which variables have a gradient."""
        loss = tf.cast(loss, tf.float32)
        unfrozen = [each for each in tf.trainable_variables() if self._rate_share(each.op.name)]
        gradients = tf.gradients(loss * self.loss_scale, unfrozen)
        pairs = [pair for pair in zip(unfrozen, gradients) if pair[1] is not None]
        self._variables = [variable for variable, _ in pairs]
        return [
            *(tf.ensure_shape(densify(each), of.shape) if dense else each for of, each in pairs),
            tf.ensure_shape(loss, []),
        ]

    def _over_ranks(self, terms: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        if not self._hvd:
            return terms
        gradients = sum_over_ranks(terms[:-1], self._hvd, self._reduce_in_float16)
        return [*gradients, *sum_over_ranks(terms[-1:], self._hvd, as_float16=False)]

    def _apply(self, terms: Sequence[tf.Tensor], learning_rate: tf.Tensor) -> tf.Tensor:
        """Update all state from the summed gradients and loss. Return the report, after that."""
        gradients, loss = terms[:-1], terms[-1] / self._copies
        unscale, limit = 1 / (self.loss_scale * self._copies), self._clip_norm
        norm = tf.global_norm(gradients) * unscale
        finite = tf.is_finite(norm) & tf.is_finite(loss)
        clip = limit / tf.maximum(norm, limit) if limit else 1.0
        factor, rate = tf.where(finite, unscale * clip, 0.0), tf.where(finite, learning_rate, 0.0)

        update = self._move(gradients, factor, rate, finite)
        if self._average_decay is not None:
            with tf.init_scope():
                average = MovingAverage(self._variables, self._average_decay)
            self.averages = average.variables
            with tf.control_dependencies([update]):
                update = average.update(self.global_step, finite)
        with tf.control_dependencies([update]):
            counted = [
                state.assign_scalar(each, each + tf.cast(finite, each.dtype.base_dtype))
                for each in self._counters
            ]
            next_scale = self._scale.update(finite)
        with tf.control_dependencies(counted):
            return tf.stack([tf.cast(finite, tf.float32), loss, learning_rate, next_scale, norm])

    def _move(
        self, gradients: Sequence[tf.Tensor], factor: tf.Tensor, rate: tf.Tensor, finite: tf.Tensor
    ) -> tf.Operation:
        moves = [
            Move(each, tf.math.multiply_no_nan(gradient, factor), *self._rate_and_decay(each, rate))
            for each, gradient in zip(self._variables, gradients)
        ]
        return self._rule.update(moves, self.global_step, finite)

    def _rate_and_decay(self, variable: tf.Variable, rate: tf.Tensor) -> tuple[tf.Tensor, float]:
        name = variable.op.name
        decays = "LayerNorm" not in name and "bias" not in name
        return rate * self._rate_share(name), self._rule.weight_decay if decays else 0.0


def _whole(steps: float | tf.Tensor | None) -> int | tf.Tensor:
    return steps if isinstance(steps, tf.Tensor) else int(steps or 0)
