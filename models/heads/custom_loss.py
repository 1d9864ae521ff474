"""Any head, trained with a user's loss."""

from __future__ import annotations

from typing import Callable, Mapping, Sequence

import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import Fields, Network, Tensors
from models.layers import Mode
from mrc_base.errors import UserError


class CustomLossNetwork(Network):
    """`loss` gets the outputs, the batch's fields and the head's own losses."""

    def __init__(self, network: Network, name: str, loss: Callable[..., object]) -> None:
        self._network, self._name, self._loss = network, name, loss

    @property
    def soft_labels(self) -> Mapping[str, Sequence[str]]:  # type: ignore[override]
        return self._network.soft_labels

    def outputs(self, inputs: Fields, config: BertConfig, mode: Mode) -> Tensors:
        return self._network.outputs(inputs, config, mode)

    def distillation_logits(self, outputs: Tensors) -> tf.Tensor:
        return self._network.distillation_logits(outputs)

    def losses(self, outputs: Tensors, inputs: Fields) -> tf.Tensor:
        own = self._network.losses(outputs, inputs)
        try:
            losses: tf.Tensor = self._loss(dict(outputs), dict(inputs), own)
        except KeyError as error:
            raise UserError(
                f"--loss {self._name}: there is no {error}. This task's outputs are "
                f"{', '.join(outputs)}, and its inputs are {', '.join(inputs)}."
            ) from error
        if not (tf.is_tensor(losses) and losses.shape.is_compatible_with(own.shape)):
            found = f"shape {losses.shape}" if tf.is_tensor(losses) else type(losses).__name__
            raise UserError(
                f"--loss {self._name}: must return a loss for each window, in a tensor of the "
                f"shape {own.shape}, and not {found}. The trainer takes the mean."
            )
        return tf.cast(losses, tf.float32)
