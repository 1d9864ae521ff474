"""Make a graph's variables start from pretrained weights, for scripts with their own session."""

from __future__ import annotations

import numpy as np
import tensorflow.compat.v1 as tf

from models.weights.names import ENCODER_SCOPE
from models.weights.pretrained import LoadedWeights, load_weights
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log


def warm_start(path: PathLike) -> LoadedWeights:
    variables = {variable.op.name: variable for variable in tf.trainable_variables()}
    if not any(name.startswith(ENCODER_SCOPE) for name in variables):
        raise UserError(
            f"the default graph has no trainable variable under {ENCODER_SCOPE}. Build the model, "
            "outside any variable scope, before calling init_from_checkpoint."
        )
    shapes = {name: tuple(variable.shape.as_list()) for name, variable in variables.items()}
    loaded = load_weights(path, shapes)
    with tf.name_scope("pretrained"), tf.control_dependencies(None):
        for name, value in loaded.values.items():
            _start_from(variables[name], value)
    log.info(loaded.summary())
    return loaded


def _start_from(variable: tf.Variable, value: np.ndarray) -> None:
    dtype = variable.dtype.base_dtype
    # A Python op keeps the value out of the GraphDef, which cannot pass 2 GB. It hands over a
    # copy, because a variable may adopt the buffer and then train in it.
    with tf.device("/cpu:0"):
        start = tf.py_func(lambda: value.astype(dtype.as_numpy_dtype), [], dtype)
    start.set_shape(value.shape)
    # TensorFlow has no public way to change an initialiser; its own loader sets these fields too.
    variable.initializer._update_input(1, start)  # for initialising ops that already exist
    variable._initializer_op = tf.assign(variable, start).op  # for sessions that have already run
    variable._initial_value = start  # for variables that will copy this one
