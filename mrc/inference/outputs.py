"""Run a network over every window of a store, with each rank taking a share."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain
from typing import TYPE_CHECKING, Callable, Mapping

import numpy as np

from mrc.tasks.signature import Outputs
from mrc_base.progress_bar import progress_bar
from preprocess.windows.batches import prediction_batches

if TYPE_CHECKING:
    from mrc.cluster import Cluster


def window_outputs(
    lengths: np.ndarray,
    micro_batch: int,
    run: Callable[[np.ndarray], Mapping[str, np.ndarray]],
    cluster: Cluster | None = None,
    label: str | None = None,
    few_shapes: bool = False,
) -> Outputs:
    """Each window's outputs. Batches do not depend on the number of ranks, so outputs do not.

    `run` takes the numbers of a batch's windows. With a `label`, rank 0 shows a progress bar.
    """
    batches = prediction_batches(lengths, micro_batch, few_shapes)
    own_batches = cluster.share(batches) if cluster else batches
    shown = label is not None and (cluster is None or cluster.is_chief)
    own = []
    with progress_bar(label or "", len(own_batches), "batch", shown=shown) as bar:
        for windows in own_batches:
            own.append((windows.tolist(), run(windows)))
            bar.update()
    outputs: Outputs = defaultdict(lambda: [np.empty(0)] * len(lengths))
    for windows, computed in chain(*(cluster.gather(own) if cluster else [own])):
        for name, rows in computed.items():
            for window, row in zip(windows, rows):
                outputs[name][window] = row
    return outputs
