"""One model with its weights in memory: from examples to what it finds in them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence, Tuple

import numpy as np

from mrc.inference.networks import Runner
from mrc.inference.outputs import require_finite, window_outputs
from mrc.inference.trained import TrainedModel
from mrc.tasks.base import Outputs
from mrc.tasks.task import Voter
from preprocess.windows.batches import padded_lengths
from preprocess.windows.features import Features

if TYPE_CHECKING:
    from mrc.cluster import Cluster

Read = Tuple[Features, Outputs]  # some examples' windows, and what the network made of them


class LoadedModel:
    """Nothing in it changes after loading, so threads may share it. Ranks share its work."""

    def __init__(
        self, model: TrainedModel, cluster: Cluster | None = None, gpu: int | None = None
    ) -> None:
        """A `cluster` has chosen its own GPU. With neither, the model runs on the CPU."""
        self.model, self._cluster = model, cluster
        threads = cluster.threads if cluster else model.settings.threads
        self._network = _open_network(model, threads, cluster.gpu if cluster else gpu)
        model.require_unchanged()

    @property
    def voter(self) -> Voter:
        return Voter(self.model.task, self.model.settings, self.model.tuned, self.read)

    def read(self, examples: Sequence[Any]) -> Read:
        model = self.model
        store = model.task.data.windows_of(examples, model.tokenizer, model.settings)
        assert model.settings.micro_batch is not None
        return store, window_outputs(
            store.lengths[np.arange(len(store))],
            model.settings.micro_batch,
            lambda windows: self.run(store, windows),
            self._cluster,
            threads=model.settings.threads,
        )

    def decode(self, read: Read) -> Any:
        return self.model.task.decode(*read, self.model.settings)

    def run(self, store: Features, windows: np.ndarray) -> dict[str, np.ndarray]:
        """One batch, padded as in training, since another length could change the last bits."""
        length = padded_lengths(store.lengths[windows], self.model.settings.max_seq_length).max()
        batch = store.batch(windows, int(length))
        outputs = self._network({name: batch[name] for name in self.model.task.signature.inputs})
        require_finite(self.model.files.name, outputs)
        return outputs


def _open_network(model: TrainedModel, threads: int | None, gpu: int | None) -> Runner:
    if model.onnx_file:
        from mrc.inference.networks.onnx import OnnxNetwork

        return OnnxNetwork(model.onnx_file, threads)
    from mrc.inference.networks.tensorflow import TensorFlowNetwork

    return TensorFlowNetwork(model, threads, gpu)
