"""Update rules, all with decoupled weight decay.

A step is skipped with a rate of 0 and averages that keep all of their past. That needs no branch,
for which a GPU would have to wait on the host.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Callable, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from optimizations.state import is_resource, slot


class Move(NamedTuple):
    """One variable's part in an update."""

    variable: tf.Variable
    gradient: tf.Tensor
    rate: tf.Tensor
    weight_decay: float


Update = Callable[[tf.Variable, tf.Tensor, tf.Tensor, float], tf.Operation]  # of a `Move`'s fields


@dataclass(frozen=True)
class Rule(ABC):
    weight_decay: float = 0.01  # for those variables that `Optimizer` decays

    def update(self, moves: Sequence[Move], done: tf.Tensor, enabled: tf.Tensor) -> tf.Operation:
        """The update after `done` others. Rates and gradients must be 0 if it is not `enabled`."""
        update = self._prepare(tf.cast(done + 1, tf.float32), enabled)
        return tf.group([update(*move) for move in moves])

    @abstractmethod
    def _prepare(self, count: tf.Tensor, enabled: tf.Tensor) -> Update:
        """Compute what all variables share, and return what updates one."""


@dataclass(frozen=True)
class AdamW(Rule):
    """Loshchilov and Hutter's. The defaults are BERT's, which leave out the bias correction."""

    bias_correction: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-6

    def _prepare(self, count: tf.Tensor, enabled: tf.Tensor) -> Update:
        (beta1, power1), (beta2, power2) = self._betas_and_powers(count, enabled)
        # The fused kernel adds epsilon before it corrects the bias; the paper adds it after.
        epsilon = self.epsilon * tf.sqrt(1 - power2)

        def update(
            variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, decay: float
        ) -> tf.Operation:
            mean, square = slot(variable, "adam_m"), slot(variable, "adam_v")
            with tf.control_dependencies(_decayed(variable, rate, decay)):
                return _fused(
                    "ApplyAdam",
                    {"var": variable, "m": mean, "v": square},
                    beta1_power=power1,
                    beta2_power=power2,
                    lr=rate,
                    beta1=beta1,
                    beta2=beta2,
                    epsilon=epsilon,
                    grad=gradient,
                )

        return update

    def _betas_and_powers(
        self, count: tf.Tensor, enabled: tf.Tensor
    ) -> list[tuple[tf.Tensor, tf.Tensor]]:
        return [
            (
                tf.where(enabled, beta, 1.0),
                beta**count if self.bias_correction else tf.constant(0.0),
            )
            for beta in (self.beta1, self.beta2)
        ]


class Lamb(AdamW):
    """You et al.'s, for large batches: Adam's direction, scaled to the norm of each tensor."""

    def _prepare(self, count: tf.Tensor, enabled: tf.Tensor) -> Update:
        (beta1, power1), (beta2, power2) = self._betas_and_powers(count, enabled)

        def update(
            variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, decay: float
        ) -> tf.Operation:
            means, squares = slot(variable, "adam_m"), slot(variable, "adam_v")
            mean = beta1 * means + (1 - beta1) * gradient
            square = beta2 * squares + (1 - beta2) * tf.square(gradient)
            direction = mean / (1 - power1) / (tf.sqrt(square / (1 - power2)) + self.epsilon)
            direction += decay * variable
            size, stride = tf.norm(variable), tf.norm(direction)
            trust = tf.where(tf.minimum(size, stride) > 0, size / stride, 1.0)
            moved = variable.assign_sub(rate * trust * direction)
            return tf.group(moved, means.assign(mean), squares.assign(square))

        return update


@dataclass(frozen=True)
class Momentum(Rule):
    """Polyak's heavy ball. The rate scales the velocity, not the gradient that joins it."""

    momentum: float = 0.9

    def _prepare(self, count: tf.Tensor, enabled: tf.Tensor) -> Update:
        momentum = tf.where(enabled, self.momentum, 1.0)

        def update(
            variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, decay: float
        ) -> tf.Operation:
            state = {"var": variable, "accum": slot(variable, "Momentum")}
            with tf.control_dependencies(_decayed(variable, rate, decay)):
                return _fused("ApplyMomentum", state, lr=rate, grad=gradient, momentum=momentum)

        return update


def _decayed(variable: tf.Variable, rate: tf.Tensor, decay: float) -> list[tf.Operation]:
    return [variable.assign((1 - rate * decay) * variable).op] if decay else []


def _fused(kernel: str, state: dict[str, tf.Variable], **inputs: tf.Tensor) -> tf.Operation:
    if not is_resource(state["var"]):
        return getattr(tf.raw_ops, kernel)(**state, **inputs).op
    handles = {name: variable.handle for name, variable in state.items()}
    return getattr(tf.raw_ops, f"Resource{kernel}")(**handles, **inputs)
