"""Find the dense layers, normalisations and GELUs in the TensorFlow graph, and cut them out.

They are known by their scopes, which are Google's, so how the encoder computes them may change.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from models.weights.names import ENCODER_SCOPE
from mrc.inference.export.source import Source


class Cut(NamedTuple):
    layer: str  # the method of `Layers` that replaces it
    input: tf.Tensor
    output: tf.Tensor
    weights: list[Any]


def find_cuts(source: Source) -> list[Cut]:
    flow = _downstream_of_inputs(source)
    cuts = []
    for name, gamma in source.variables.items():
        if name.endswith("/LayerNorm/gamma"):
            scope = name[: -len("gamma")]
            inside = [op for op in flow if op.name.startswith(scope)]
            weights = [gamma, source.variables[f"{scope}beta"]]
            cuts.append(Cut("layer_norm", inside[0].inputs[0], inside[-1].outputs[0], weights))
    for product in flow:
        if product.type == "MatMul" and product.name.startswith(ENCODER_SCOPE):
            (biased,) = product.outputs[0].consumers()
            weights = [product.inputs[1], biased.inputs[1]]
            cuts.append(Cut("dense", product.inputs[0], biased.outputs[0], weights))
            scope = product.name.rpartition("/")[0]
            if scope.endswith("/intermediate") and source.model.config.hidden_act == "gelu":
                last = [op for op in flow if op.name.startswith(f"{scope}/")][-1]
                cuts.append(Cut("gelu", biased.outputs[0], last.outputs[0], []))
    return cuts


def graph_around(cuts: Sequence[Cut], source: Source) -> tuple[tf.GraphDef, dict[str, Any]]:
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


def _downstream_of_inputs(source: Source) -> list[tf.Operation]:
    """The ops that depend on the batch, in the order in which they were made."""
    reached = dict.fromkeys(tensor.op for tensor in source.inputs.values())
    for op in source.session.graph.get_operations():
        if any(tensor.op in reached for tensor in op.inputs):
            reached[op] = None
    return list(reached)
