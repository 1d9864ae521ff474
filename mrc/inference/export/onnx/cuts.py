"""Cut the dense layers, normalisations and GELUs out of the TensorFlow graph."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow.compat.v1 as tf

from models.landmarks import Landmark, landmarks_in
from models.weights.names import ENCODER_SCOPE
from mrc.inference.export.source import LiveModel


def find_cuts(source: LiveModel) -> list[Landmark]:
    """Those that the outputs need. A head's dense layers stay, and so stay in float32."""
    graph, outputs = source.session.graph, [each.op.name for each in source.outputs.values()]
    needed = {n.name for n in tf.graph_util.extract_sub_graph(graph.as_graph_def(), outputs).node}
    return [
        each
        for each in landmarks_in(graph)
        if each.output.op.name in needed
        and (each.layer != "dense" or each.owner.startswith(ENCODER_SCOPE))
    ]


def graph_around(cuts: Sequence[Landmark], source: LiveModel) -> tuple[tf.GraphDef, dict[str, Any]]:
    """The graph with placeholders for the cuts' outputs and the variables, and those variables."""
    variables = source.variables
    holes = {
        **{cut.output.op.name: cut.output.shape for cut in cuts},
        **{name: variable.shape for name, variable in variables.items()},
    }
    whole = source.session.graph.as_graph_def()
    for node in whole.node:
        if node.name in holes:
            shape = tf.AttrValue(shape=holes[node.name].as_proto())
            _become(node, "Placeholder", [], dtype=_FLOAT32, shape=shape)
        elif node.op == "ReadVariableOp":
            _become(node, "Identity", node.input, T=_FLOAT32)
        elif node.op == "ResourceGather":
            _become(node, "Gather", node.input, Tparams=_FLOAT32, Tindices=node.attr["Tindices"])
    ends = [*source.inputs.values(), *source.outputs.values(), *(cut.input for cut in cuts)]
    rest = tf.graph_util.extract_sub_graph(whole, [tensor.op.name for tensor in ends])
    return rest, {
        f"{node.name}:0": variables[node.name] for node in rest.node if node.name in variables
    }


_FLOAT32 = tf.AttrValue(type=tf.float32.as_datatype_enum)


def _become(node: tf.NodeDef, op: str, inputs: Sequence[str], **attributes: tf.AttrValue) -> None:
    node.CopyFrom(tf.NodeDef(name=node.name, op=op, input=inputs, attr=attributes))
