"""Adam with decoupled weight decay, on TensorFlow's fused kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import tensorflow.compat.v1 as tf

from optimizations.state import slot


@dataclass(frozen=True)
class AdamW:
    """The defaults are those of BERT's recipe, which leaves out the bias correction."""

    weight_decay: float = 0.01
    bias_correction: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-6

    def update(
        self,
        variables: Sequence[tf.Variable],
        gradients: Sequence[tf.Tensor],
        rate: tf.Tensor,
        done: tf.Tensor,
        enabled: tf.Tensor,
    ) -> tf.Operation:
        """The update after `done` earlier ones. `gradients` must be finite even if not `enabled`.

        A rate of 0 with betas of 1 changes nothing. That skips a step with no branch, for which
        a GPU would have to wait on the host.
        """
        rate = tf.where(enabled, rate, 0.0)
        beta1, beta2 = tf.where(enabled, self.beta1, 1.0), tf.where(enabled, self.beta2, 1.0)
        power1 = power2 = tf.constant(0.0)
        if self.bias_correction:
            count = tf.cast(done + 1, tf.float32)
            power1, power2 = self.beta1**count, self.beta2**count
        # The kernel adds epsilon before it corrects the bias; the paper adds it after.
        epsilon = self.epsilon * tf.sqrt(1 - power2)
        shrink = 1 - rate * self.weight_decay

        updates = []
        for variable, gradient in zip(variables, gradients):
            mean, square = slot(variable, "adam_m"), slot(variable, "adam_v")
            decayed = [variable.assign(shrink * variable).op] if self._decays(variable) else []
            with tf.control_dependencies(decayed):
                updates.append(
                    tf.raw_ops.ResourceApplyAdam(
                        var=variable.handle,
                        m=mean.handle,
                        v=square.handle,
                        beta1_power=power1,
                        beta2_power=power2,
                        lr=rate,
                        beta1=beta1,
                        beta2=beta2,
                        epsilon=epsilon,
                        grad=gradient,
                    )
                )
        return tf.group(updates)

    def _decays(self, variable: tf.Variable) -> bool:
        name = variable.op.name
        return self.weight_decay > 0 and "LayerNorm" not in name and "bias" not in name
