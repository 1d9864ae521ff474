"""Run a network over every window of a store, with each rank taking a share."""

from __future__ import annotations

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, Sequence

import numpy as np
from tqdm import tqdm

from mrc.tasks.base import Outputs
from mrc_base.errors import UserError
from mrc_base.progress_bar import progress_bar
from preprocess.windows.batches import prediction_batches

if TYPE_CHECKING:
    from mrc.cluster import Cluster

BATCHES_AT_ONCE = 2  # one fills the gaps of the other: its feeding, and ops too small to share


def window_outputs(
    lengths: np.ndarray,
    micro_batch: int,
    run: Callable[[np.ndarray], Mapping[str, np.ndarray]],
    cluster: Cluster | None = None,
    label: str | None = None,
    few_shapes: bool = False,
    threads: int | None = None,
) -> Outputs:
    """Each window's outputs. Batches do not depend on the number of ranks, so outputs do not.

    `run` takes the numbers of a batch's windows. With a `label`, rank 0 shows a progress bar.
    """
    batches = prediction_batches(lengths, micro_batch, few_shapes)
    shown = label is not None and (cluster is None or cluster.is_chief)
    with progress_bar(label or "", len(batches), "batch", shown=shown) as bar:
        computed = batch_outputs(batches, run, cluster, bar, threads)
    outputs: Outputs = defaultdict(lambda: [np.empty(0)] * len(lengths))
    for windows, arrays in zip(batches, computed):
        for name, rows in arrays.items():
            for window, row in zip(windows.tolist(), rows):
                outputs[name][window] = row
    return outputs


def batch_outputs(
    batches: Sequence[np.ndarray],
    run: Callable[[np.ndarray], Mapping[str, np.ndarray]],
    cluster: Cluster | None,
    bar: tqdm,
    threads: int | None,
) -> list[Mapping[str, np.ndarray]]:
    """What `run` gives for each batch, on every rank. A `cluster` knows its own `threads`."""
    ranks, own = cluster.size if cluster else 1, []
    numbers = range(cluster.rank if cluster else 0, len(batches), ranks)
    one_thread = (cluster.threads if cluster else threads) == 1
    # Once the main thread has ended, a pool takes no work from the threads that outlive it.
    in_turn = one_thread or len(numbers) < 2 or not threading.main_thread().is_alive()
    with ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
        apply: Any = map if in_turn else pool.map
        # An error drops the iterator, and that cancels the batches that have not begun.
        for number, arrays in zip(numbers, apply(run, (batches[n] for n in numbers))):
            own.append(arrays)
            bar.update(min(ranks, len(batches) - number))
    shares = cluster.gather(own) if cluster else [own]
    return [shares[number % ranks][number // ranks] for number in range(len(batches))]


def are_finite(arrays: Iterable[np.ndarray]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def require_finite(model_name: str, outputs: Mapping[str, np.ndarray]) -> None:
    """Stop at a batch from which no prediction can be made."""
    if not are_finite(outputs.values()):
        raise UserError(
            f"{model_name}: its logits hold NaN or infinity. If it ran in 16 bits, give "
            "--precision float32. Otherwise its weights have diverged or are damaged."
        )
