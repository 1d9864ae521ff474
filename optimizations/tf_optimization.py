"""One training step, from a loss to new weights."""

from __future__ import annotations

from typing import Any, Callable

import tensorflow.compat.v1 as tf

from optimizations import state
from optimizations.average import MovingAverage
from optimizations.gradients import Accumulator, densify, sum_over_ranks
from optimizations.loss_scale import DEFAULT_SCALE, LossScale
from optimizations.rules import AdamW, Move, Rule
from optimizations.schedule import Decay, warm_up_then_decay


class Optimizer:
    """Scale the loss, differentiate, reduce over ranks, unscale, clip and update.

    `hvd` is the `horovod.tensorflow` module. Ranks' gradients are averaged, unless `accumulate`
    is set: `loss` is then one micro-batch's share of the step's loss, and shares are summed.
    Run `accumulate_op` on each of a rank's micro-batches but the last, and `train_op` on that.
    `sparse_sums` adds only the embedding rows that a micro-batch used. That is faster on a CPU,
    but their count makes a GPU wait and XLA compile anew, and a GPU's op determinism refuses it.
    `rate_share` gives each variable, by name, its share of the rate. One of 0 is frozen: it has
    no gradient and no slots. Biases and LayerNorm have no weight decay.

    A gradient that is not finite on any rank skips the update on all, and leaves `global_step`
    alone. Fetched beside `train_op`, `global_step` and `loss_scale` are those after the update.

    Attributes:
        train_op, accumulate_op, global_step, loss_scale, learning_rate
        loss, gradient_norm: of the whole step, over all ranks; the norm is before clipping.
        updated: whether the step took place.
        averages: with an `average_decay`, each trained variable's moving average, by its name.
    """

    def __init__(
        self,
        loss: tf.Tensor,
        init_lr: float,
        num_train_steps: int,
        num_warmup_steps: int | None,
        hvd: Any = None,
        use_fp16: bool = False,
        loss_count: int = 1000,
        clip_norm: float | None = 1.0,
        init_loss_scale: float | None = 2**16,
        *,
        rule: Rule | None = None,
        decay: Decay | None = None,
        dynamic_loss_scale: bool = True,
        accumulate: bool = False,
        reduce_in_float16: bool = False,
        sparse_sums: bool = False,
        rate_share: Callable[[str], float] = lambda name: 1.0,
        average_decay: float | None = None,
    ) -> None:
        counters = state.step_counters()
        self.global_step = counters[0]
        self.learning_rate = warm_up_then_decay(
            init_lr,
            self.global_step,
            int(num_warmup_steps or 0),
            int(num_train_steps),
            decay or Decay(),
        )
        scale = LossScale(
            (init_loss_scale or DEFAULT_SCALE) if use_fp16 else 1.0,
            period=int(loss_count) if use_fp16 and dynamic_loss_scale else None,
        )
        self.loss_scale = scale.value

        loss = tf.cast(loss, tf.float32)
        unfrozen = [each for each in tf.trainable_variables() if rate_share(each.op.name)]
        variables, gradients = _differentiate(loss * self.loss_scale, unfrozen)
        terms, shapes = [*gradients, loss], [*(v.shape for v in variables), tf.TensorShape([])]
        if not (accumulate and sparse_sums):
            terms = [tf.ensure_shape(densify(term), shape) for term, shape in zip(terms, shapes)]
        if accumulate:
            accumulator = Accumulator(terms, shapes)
            terms = accumulator.totals
            self.accumulate_op = tf.group(terms)
        *gradients, total_loss = terms
        ranks = 1 if hvd is None else hvd.size()
        if ranks > 1:
            gradients = sum_over_ranks(gradients, hvd, reduce_in_float16)
            (total_loss,) = sum_over_ranks([total_loss], hvd, as_float16=False)

        copies = 1 if accumulate else ranks
        # Fetched, the accumulator itself would show the zero that it is cleared to.
        self.loss = tf.reduce_sum(tf.stack([total_loss, 0.0])) / copies
        unscale = 1 / (self.loss_scale * copies)
        self.gradient_norm = tf.global_norm(gradients) * unscale
        self.updated = tf.is_finite(self.gradient_norm) & tf.is_finite(self.loss)
        clip = clip_norm / tf.maximum(self.gradient_norm, clip_norm) if clip_norm else 1.0
        factor = tf.where(self.updated, unscale * clip, 0.0)

        rule, rate = rule or AdamW(), tf.where(self.updated, self.learning_rate, 0.0)
        moves = [
            Move(
                variable,
                tf.math.multiply_no_nan(gradient, factor),
                rate * rate_share(variable.op.name),
                rule.weight_decay if _decays(variable.op.name) else 0.0,
            )
            for variable, gradient in zip(variables, gradients)
        ]
        update = rule.update(moves, self.global_step, self.updated)
        self.averages: dict[str, tf.Variable] = {}
        if average_decay is not None:
            average = MovingAverage(variables, average_decay)
            self.averages = average.variables
            with tf.control_dependencies([update]):
                update = average.update(self.global_step, self.updated)
        with tf.control_dependencies([update]):
            self.train_op = tf.group(
                [
                    each.assign_add(tf.cast(self.updated, each.dtype.base_dtype))
                    for each in counters
                ],
                scale.update(self.updated),
                accumulator.clear() if accumulate else [],
            )


def _decays(name: str) -> bool:
    return "LayerNorm" not in name and "bias" not in name


def _differentiate(
    loss: tf.Tensor, variables: list[tf.Variable]
) -> tuple[list[tf.Variable], list[tf.Tensor]]:
    """Those of `variables` that `loss` depends on, and their gradients."""
    pairs = [pair for pair in zip(variables, tf.gradients(loss, variables)) if pair[1] is not None]
    return [variable for variable, _ in pairs], [gradient for _, gradient in pairs]
