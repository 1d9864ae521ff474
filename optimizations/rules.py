"""Update rules, all with decoupled weight decay.

A step is skipped with a rate of 0 and averages that keep all of their past. That needs no branch,
for which a GPU would have to wait on the host.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Callable, ClassVar, NamedTuple, Sequence, Tuple

import tensorflow.compat.v1 as tf

from optimizations.state import is_resource, slot

# From a gradient and its slots to the direction of descent and the new slots, element by element.
Direction = Callable[..., Tuple[tf.Tensor, Sequence[tf.Tensor]]]


class Move(NamedTuple):
    """One variable's part in an update."""

    variable: tf.Variable
    gradient: tf.Tensor
    rate: tf.Tensor
    weight_decay: float


@dataclass(frozen=True)
class Rule(ABC):
    """`done` counts earlier updates. Rates and gradients must be 0 unless `enabled`."""

    weight_decay: float = 0.01  # for those variables that `Optimizer` decays

    slots: ClassVar[Sequence[str]]

    @abstractmethod
    def direction(self, done: tf.Tensor, enabled: tf.Tensor) -> Direction:
        """Return the rule as plain ops, which XLA fuses."""

    def change(
        self, weight: tf.Tensor, direction: tf.Tensor, rate: tf.Tensor, decay: float
    ) -> tf.Tensor:
        """Return what to subtract from one weight tensor."""
        return rate * (direction + decay * weight if decay else direction)

    @abstractmethod
    def update(self, moves: Sequence[Move], done: tf.Tensor, enabled: tf.Tensor) -> tf.Operation:
        """Create the slots and update the variables, in an uncompiled graph."""


@dataclass(frozen=True)
class AdamW(Rule):
    """Loshchilov and Hutter's rule. The defaults are BERT's, with no bias correction."""

    bias_correction: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-6

    slots = ("adam_m", "adam_v")

    def direction(self, done: tf.Tensor, enabled: tf.Tensor) -> Direction:
        (beta1, power1), (beta2, power2) = self._betas_and_powers(done, enabled)

        def direction(
            gradient: tf.Tensor, mean: tf.Tensor, square: tf.Tensor
        ) -> tuple[tf.Tensor, Sequence[tf.Tensor]]:
            mean = beta1 * mean + (1 - beta1) * gradient
            square = beta2 * square + (1 - beta2) * tf.square(gradient)
            deviation = tf.sqrt(square / (1 - power2)) + self.epsilon
            return mean / (1 - power1) / deviation, (mean, square)

        return direction

    def update(self, moves: Sequence[Move], done: tf.Tensor, enabled: tf.Tensor) -> tf.Operation:
        (beta1, power1), (beta2, power2) = self._betas_and_powers(done, enabled)
        # The fused kernel adds epsilon before it corrects the bias; the paper adds it after.
        epsilon = self.epsilon * tf.sqrt(1 - power2)
        shared = {"beta1": beta1, "beta2": beta2, "beta1_power": power1, "beta2_power": power2}
        slots = dict(zip(["m", "v"], self.slots))
        return tf.group(
            [_fused("ApplyAdam", move, slots, epsilon=epsilon, **shared) for move in moves]
        )

    def _betas_and_powers(
        self, done: tf.Tensor, enabled: tf.Tensor
    ) -> list[tuple[tf.Tensor, tf.Tensor]]:
        count = tf.cast(done + 1, tf.float32)
        return [
            (
                tf.where(enabled, beta, 1.0),
                beta**count if self.bias_correction else tf.constant(0.0),
            )
            for beta in (self.beta1, self.beta2)
        ]


class Lamb(AdamW):
    """You et al.'s rule for large batches: Adam's direction, scaled to the norm of each tensor."""

    def change(
        self, weight: tf.Tensor, direction: tf.Tensor, rate: tf.Tensor, decay: float
    ) -> tf.Tensor:
        direction += decay * weight
        size, stride = tf.norm(weight), tf.norm(direction)
        trust = tf.where(tf.minimum(size, stride) > 0, size / stride, 1.0)
        return rate * trust * direction

    def update(self, moves: Sequence[Move], done: tf.Tensor, enabled: tf.Tensor) -> tf.Operation:
        direction_of, updates = self.direction(done, enabled), []
        for variable, gradient, rate, decay in moves:
            slots = [slot(variable, name) for name in self.slots]
            direction, values = direction_of(gradient, *slots)
            updates.append(variable.assign_sub(self.change(variable, direction, rate, decay)))
            updates += [each.assign(value) for each, value in zip(slots, values)]
        return tf.group(updates)


@dataclass(frozen=True)
class Momentum(Rule):
    """Polyak's heavy ball. The rate scales the velocity, not the gradient that joins it."""

    momentum: float = 0.9

    slots = ("Momentum",)

    def direction(self, done: tf.Tensor, enabled: tf.Tensor) -> Direction:
        momentum = tf.where(enabled, self.momentum, 1.0)

        def direction(
            gradient: tf.Tensor, velocity: tf.Tensor
        ) -> tuple[tf.Tensor, Sequence[tf.Tensor]]:
            velocity = momentum * velocity + gradient
            return velocity, (velocity,)

        return direction

    def update(self, moves: Sequence[Move], done: tf.Tensor, enabled: tf.Tensor) -> tf.Operation:
        momentum, slots = tf.where(enabled, self.momentum, 1.0), {"accum": self.slots[0]}
        return tf.group([_fused("ApplyMomentum", move, slots, momentum=momentum) for move in moves])


def _fused(kernel: str, move: Move, slots: dict[str, str], **inputs: tf.Tensor) -> tf.Operation:
    """Decay a weight, then apply one of TensorFlow's kernels. `slots` names its state's inputs."""
    variable, gradient, rate, decay = move
    state = {"var": variable, **{key: slot(variable, name) for key, name in slots.items()}}
    if is_resource(variable):
        kernel, state = f"Resource{kernel}", {key: each.handle for key, each in state.items()}
    decayed = [variable.assign((1 - rate * decay) * variable).op] if decay else []
    with tf.control_dependencies(decayed):
        return tf.group(getattr(tf.raw_ops, kernel)(**state, lr=rate, grad=gradient, **inputs))
