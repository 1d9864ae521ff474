"""Layer-wise learning rate decay and layer freezing."""

from __future__ import annotations

import re
from dataclasses import dataclass

from models.config import BertConfig
from models.families.tensors import PROJECTION
from mrc_base.errors import UserError

_EMBEDDINGS = ("bert/embeddings/", "bert/encoder/relative/", f"{PROJECTION}/")
_CONVOLUTION = "bert/encoder/convolution/"  # it counts as part of the first layer


@dataclass(frozen=True)
class RateShares:
    """Map a weight's name to its multiplier of the learning rate. 0 freezes the weight.

    The head gets the whole rate, and each layer `layer_decay` times that of the one above. The
    embeddings count as one more layer, and layers that share their weights as a single one.
    """

    config: BertConfig
    layer_decay: float = 1.0
    frozen_layers: int | None = None  # freezes the embeddings and this many layers

    def __post_init__(self) -> None:
        frozen, layers = self.frozen_layers or 0, self.config.num_hidden_layers
        if frozen > layers:
            raise UserError(f"--freeze_layers {frozen}: the model has only {layers} layer(s)")
        if self.config.design.shared_layers and 0 < frozen < layers:
            raise UserError(
                f"--freeze_layers {frozen}: {self.config.family.name}'s {layers} layers share one "
                f"set of weights. Give 0 to freeze the embeddings, or {layers} to freeze all."
            )

    def __call__(self, name: str) -> float:
        layers = 1 if self.config.design.shared_layers else self.config.num_hidden_layers
        depth = _depth_in_encoder(name)
        if depth is None:
            return 1.0
        if self.frozen_layers is not None and depth <= self.frozen_layers:
            return 0.0
        return self.layer_decay ** (layers + 1 - depth)


def _depth_in_encoder(name: str) -> int | None:
    """Return 0 for the embeddings, n for the nth layer, and None for what follows the last."""
    layer = re.match(r"bert/encoder/layer_(\d+)/", name)
    if layer:
        return int(layer[1]) + 1
    if name.startswith(_CONVOLUTION):
        return 1
    return 0 if name.startswith(_EMBEDDINGS) else None
