"""The encoder: its families and their configs, its graph, and its weights on disk."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models.weights.pretrained import LoadedWeights
    from mrc_base.files import PathLike


def init_from_checkpoint(path: PathLike) -> LoadedWeights:
    """Make the default graph's trainable variables start from pretrained weights.

    `path` is a checkpoint's prefix, a weights file, a folder or a hub name. Call this after
    building the model and before running its initialisers.
    """
    from models.weights.warm_start import warm_start

    return warm_start(path)
