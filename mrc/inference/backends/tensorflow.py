"""Run a trained model in a TensorFlow graph and session of its own."""

from __future__ import annotations

from typing import Iterable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import ROWS, placeholders
from models.layers import Mode
from models.precision import Precision
from models.weights.pretrained import load_weights
from mrc.devices.sessions import session_config
from mrc.inference.backends import Arrays
from mrc.pretrained import no_head
from mrc.tasks.base import Task
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from preprocess.windows.batches import rows_to_compute


class TensorFlowBackend:
    """Computes the outputs of the task's signature for a batch. Any thread may call it."""

    def __init__(
        self,
        files: ModelFiles,
        config: BertConfig,
        task: Task,
        precision: Precision | None = None,
        threads: int | None = None,
        gpu: int | None = None,
        for_export: bool = False,
    ) -> None:
        """Load the weights. A graph `for_export` takes only the signature's inputs."""
        signature, mode = task.signature, Mode(precision or Precision())
        with tf.Graph().as_default() as graph:
            # Rows are fed as in training, so that the products, and their last bits, are the same.
            self.inputs = placeholders({**signature.inputs, **({} if for_export else ROWS)})
            self.outputs = {
                name: tf.identity(tensor, name) if for_export else tensor
                for name, tensor in task.network.served(self.inputs, config, mode).items()
                if name in signature.outputs
            }
            self.variables = {each.op.name: each for each in tf.trainable_variables()}
        values = trained_values(files, task, self.variables)
        if not for_export:  # an export adds a saver
            graph.finalize()
        self.session = tf.Session(graph=graph, config=session_config(threads, gpu))
        initialise(self.session, self.variables.values(), values)

    def __call__(self, batch: Mapping[str, np.ndarray]) -> Arrays:
        fields = {**batch, "rows": rows_to_compute(batch["input_mask"])}
        feed = {tensor: fields[name] for name, tensor in self.inputs.items()}
        try:
            return self.session.run(self.outputs, feed)
        except tf.errors.ResourceExhaustedError:
            raise UserError("out of memory. Lower --micro_batch or --max_seq_length.") from None

    def close(self) -> None:
        self.session.close()


def initialise(
    session: tf.Session, variables: Iterable[tf.Variable], values: Mapping[str, np.ndarray]
) -> None:
    """Set the variables by feeding their values, since a GraphDef cannot exceed 2 GB."""
    by_initialiser = {each.initializer: values[each.op.name] for each in variables}
    session.run(list(by_initialiser), {op.inputs[1]: value for op, value in by_initialiser.items()})


def device_precision(
    model_name: str, name: str, on_gpu: bool, was_given: bool, hidden_size: int
) -> Precision:
    """Fall back to float32 on a device that would emulate `name`, unless the user asked for it.

    Emulated 16 bits are slower than float32, and less exact.
    """
    precision = Precision.on_device(name, on_gpu, hidden_size)
    if precision.is_native or was_given:
        return precision
    log.info(f"{model_name} was trained in {name}, which this device lacks: using float32")
    return Precision()


def trained_values(files: ModelFiles, task: Task, variables: Mapping[str, tf.Variable]) -> Arrays:
    if files.weights is None:
        raise UserError(f"{files.name}: is an ONNX export. Give the model that it was made from.")
    shapes = {name: tuple(each.shape.as_list()) for name, each in variables.items()}
    loaded = load_weights(files.weights, shapes)
    if loaded.new:
        raise no_head(files, task)
    loaded.require_every_layer(files.config)
    return loaded.values
