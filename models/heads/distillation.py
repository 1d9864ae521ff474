"""Any head that chooses, with a loss that mixes its labels with a teacher's probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Mapping, Sequence

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, Network, Tensors
from models.layers import Mode


@dataclass(frozen=True)
class DistillationNetwork(Network):
    student: Network
    temperature: float

    soft_labels: ClassVar[Mapping[str, Sequence[str]]] = {
        "teacher_targets": ("batch", "choices", "options"),
        "teacher_share": ("batch",),
    }

    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        return self.student.outputs(inputs, config, mode)

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        logs = tf.nn.log_softmax(self.student.distillation_logits(outputs) / self.temperature)
        soft = -tf.reduce_mean(tf.reduce_sum(inputs["teacher_targets"] * logs, axis=2), axis=1)
        # The temperature would otherwise shrink the gradient by its square.
        soft *= self.temperature**2
        share = inputs["teacher_share"]
        return (1 - share) * self.student.losses(outputs, inputs) + share * soft
