"""The model that is being exported, live in a session."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from models.heads.network import placeholders
from models.layers import Mode
from models.weights.folder import describe_model
from mrc.devices.sessions import session_config
from mrc.inference.networks import Arrays
from mrc.inference.networks.tensorflow import initialise, trained_values
from mrc.inference.outputs import require_finite
from mrc.inference.trained import TrainedModel


class LiveModel:
    """Call it with a batch, as any `Runner`, to get the outputs that an export must match."""

    def __init__(self, model: TrainedModel) -> None:
        self.model = model
        with tf.Graph().as_default() as graph:
            self.inputs = placeholders(model.task.signature.inputs)
            served = model.task.network.served(self.inputs, model.config, Mode())
            self.outputs = {name: tf.identity(tensor, name) for name, tensor in served.items()}
            values = trained_values(model)
            self.variables = {each.op.name: each for each in tf.trainable_variables()}
        self.session = cpu_session(graph)
        initialise(self.session, self.variables.values(), values)

    def __call__(self, batch: Mapping[str, np.ndarray]) -> Arrays:
        feed = {tensor: batch[name] for name, tensor in self.inputs.items()}
        outputs = self.session.run(self.outputs, feed)
        require_finite(self.model.files.name, outputs)
        return outputs

    def describe(self, folder: Path) -> None:
        """Write the config, vocabulary and settings that go beside an exported graph."""
        model = self.model
        settings = {**model.saved_settings(), "precision": "float32"}
        describe_model(folder, model.config, model.tokenizer, settings, model.task.head)

    def close(self) -> None:
        self.session.close()


def cpu_session(graph: tf.Graph) -> tf.Session:
    """A GPU may round float32 products to 10 bits, which would fail the export's check."""
    return tf.Session(graph=graph, config=session_config(gpu=None))
