"""The optimiser's own variables."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf

HOST = "/cpu:0"
_PACKED_PARTS = ("packed_parts",)  # a collection; a tuple key is not exported


def scalar(
    name: str, value: float, dtype: tf.DType, compiled: bool, also_in: Sequence[str] = ()
) -> tf.Variable:
    """Create a saved number. Unless `compiled`, fetching it beside its update gives the new value.

    That holds only for a reference variable on the host, whose buffer the fetch shares. A GPU
    would copy it before the update. XLA takes only resource variables.
    """
    collections = [tf.GraphKeys.GLOBAL_VARIABLES, *also_in]
    with tf.device("" if compiled else HOST):
        return tf.Variable(
            value,
            name=name,
            dtype=dtype,
            trainable=False,
            collections=collections,
            use_resource=compiled,
        )


def assign_scalar(variable: tf.Variable, value: tf.Tensor) -> tf.Operation:
    """Assign to a scalar. This also draws a script's own global step to the host."""
    with tf.device("" if is_resource(variable) else HOST):
        return tf.group(variable.assign(tf.cast(value, variable.dtype.base_dtype)))


def step_counters(compiled: bool) -> list[tf.Variable]:
    """Return the step counter, and then the graph's global step if fetching that could be stale."""
    existing = tf.train.get_global_step()
    if existing is None:
        return [scalar("global_step", 0, tf.int64, compiled, also_in=[tf.GraphKeys.GLOBAL_STEP])]
    if is_resource(existing):
        return [scalar("updates", 0, tf.int64, compiled), existing]
    return [existing]


def zeros(shape: Sequence[int]) -> tf.Tensor:
    """Allocate zeros on each run. A session would fold `tf.zeros` into a constant and keep it."""
    return tf.raw_ops.Empty(shape=tf.constant(list(shape), tf.int32), dtype=tf.float32, init=True)


def slot(variable: tf.Variable, name: str) -> tf.Variable:
    """Create zeros shaped like `variable`, which are saved and broadcast with it."""
    return tf.Variable(
        zeros(variable.shape.as_list()),
        name=f"{variable.op.name}/{name}",
        trainable=False,
        use_resource=is_resource(variable),
    )


def packed_slot(variables: Sequence[tf.Variable], name: str) -> tf.Variable:
    """Create one flat variable for the slots of all `variables`. Checkpoints store them apart."""
    with tf.device(HOST):
        starts = [zeros(each.shape.as_list()) for each in variables]
        initial = pack(starts)
    packed = tf.Variable(initial, name=f"packed/{name}", trainable=False, use_resource=True)
    whole = packed.read_value()  # a read that asked for the host would draw the variable there
    with tf.device(HOST):
        values = unpack(whole, variables)
    for variable, start, value in zip(variables, starts, values):
        tf.add_to_collection(_PACKED_PARTS, (f"{variable.op.name}/{name}", start, value))
    return packed


def pack(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(each, [-1]) for each in tensors], 0)


def unpack(packed: tf.Tensor, like: Sequence[tf.Variable]) -> list[tf.Tensor]:
    parts = tf.split(packed, [each.shape.num_elements() for each in like])
    return [tf.reshape(part, each.shape) for part, each in zip(parts, like)]


def stored_values() -> dict[str, tf.Tensor]:
    """Return all that a checkpoint of the default graph holds, by name."""
    parts = {name: value for name, _, value in tf.get_collection(_PACKED_PARTS)}
    return {**{each.op.name: each for each in _unpacked_variables()}, **parts}


def initial_values() -> dict[str, tf.Tensor]:
    """Return the tensor that initialises each of `stored_values`. Feed it to restore one."""
    parts = {name: start for name, start, _ in tf.get_collection(_PACKED_PARTS)}
    return {**{each.op.name: each.initializer.inputs[1] for each in _unpacked_variables()}, **parts}


def is_resource(variable: tf.Variable) -> bool:
    """Our weights are resource variables, but a classic script's own may be reference variables."""
    return hasattr(variable, "handle")


def _unpacked_variables() -> list[tf.Variable]:
    return [each for each in tf.global_variables() if not each.op.name.startswith("packed/")]
