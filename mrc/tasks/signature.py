"""The tensors that go into a task's network and come out of it, by name, with their axes."""

from __future__ import annotations

from typing import Dict, List, Mapping, NamedTuple, Tuple

import numpy as np

from preprocess.windows.features import INPUTS

Axes = Tuple[str, ...]
Outputs = Dict[str, List[np.ndarray]]  # of a store: under each name, an array for each window

BY_WINDOW, BY_POSITION = ("batch",), ("batch", "length")
POSITIONS = ("batch", "n")  # any number of positions in each window, padded with 0


class Signature(NamedTuple):
    """Every field of a batch is int32, and every output that is served is float32."""

    outputs: Mapping[str, Axes]  # what `predict` computes and `export` writes
    labels: Mapping[str, Axes]  # the fields that only training and its evaluations read
    more_inputs: Mapping[str, Axes] = {}

    @property
    def inputs(self) -> dict[str, Axes]:
        return {**dict.fromkeys(INPUTS, BY_POSITION), **self.more_inputs}
