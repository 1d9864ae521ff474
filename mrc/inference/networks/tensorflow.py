"""A trained model's network, in a TensorFlow graph and session of its own."""

from __future__ import annotations

from typing import Iterable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from models.heads.network import ROWS, placeholders
from models.layers import Mode
from models.precision import Precision
from models.weights.pretrained import load_weights
from mrc.devices import sessions
from mrc.inference.networks import Arrays
from mrc.inference.trained import TrainedModel, no_head
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.windows.batches import rows_to_compute


class TensorFlowNetwork:
    """From a batch's fields to the task's served outputs. Any thread may call it."""

    def __init__(
        self, model: TrainedModel, threads: int | None = None, gpu: int | None = None
    ) -> None:
        mode = Mode(_precision_for(model, on_gpu=gpu is not None))
        with tf.Graph().as_default() as graph:
            # Rows are fed as in training, so that the products, and their last bits, are the same.
            self._inputs = placeholders({**model.task.signature.inputs, **ROWS})
            self._outputs = model.task.network.served(self._inputs, model.config, mode)
            values = trained_values(model)
            variables = tf.trainable_variables()
        graph.finalize()
        config = sessions.session_config(threads or model.settings.threads, gpu)
        self._session = tf.Session(graph=graph, config=config)
        initialise(self._session, variables, values)

    def __call__(self, batch: Mapping[str, np.ndarray]) -> Arrays:
        fields = {**batch, "rows": rows_to_compute(batch["input_mask"])}
        feed = {tensor: fields[name] for name, tensor in self._inputs.items()}
        try:
            return self._session.run(self._outputs, feed)
        except tf.errors.ResourceExhaustedError:
            raise UserError("out of memory. Lower --micro_batch or --max_seq_length.") from None


def initialise(
    session: tf.Session, variables: Iterable[tf.Variable], values: Mapping[str, np.ndarray]
) -> None:
    """The values are fed, since a GraphDef cannot pass 2 GB."""
    by_initialiser = {each.initializer: values[each.op.name] for each in variables}
    session.run(list(by_initialiser), {op.inputs[1]: value for op, value in by_initialiser.items()})


def trained_values(model: TrainedModel) -> Arrays:
    """What the model stores for the variables of the default graph."""
    if model.files.weights is None:
        raise UserError(
            f"{model.files.name}: is an ONNX export. Give the model that it was made from."
        )
    shapes = {each.op.name: tuple(each.shape.as_list()) for each in tf.trainable_variables()}
    loaded = load_weights(model.files.weights, shapes)
    if loaded.new:
        raise no_head(model.files, model.task)
    loaded.require_every_layer(model.files.config)
    return loaded.values


def _precision_for(model: TrainedModel, on_gpu: bool) -> Precision:
    """Emulated 16 bits are slower than float32 and less exact, so they must be asked for."""
    name = model.settings.precision
    precision = Precision.on_device(name, on_gpu)
    if precision.is_native or model.precision_was_given:
        return precision
    log.info(f"{model.files.name} was trained in {name}, which this device lacks: using float32")
    return Precision()
