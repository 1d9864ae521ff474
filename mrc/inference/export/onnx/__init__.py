"""Convert the TensorFlow graph to ONNX.

The layers that onnxruntime has quick kernels for are cut out, tf2onnx converts what is left, and
they are put back as those kernels. No weight passes through tf2onnx, which would copy it often.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import onnx
import tensorflow.compat.v1 as tf
from graphlib import TopologicalSorter
from tf2onnx import optimizer, tfonnx

from models.landmarks import Landmark
from mrc.inference.export.onnx.cuts import find_cuts, graph_around
from mrc.inference.export.onnx.file import save
from mrc.inference.export.onnx.layers import OPSET, Layers
from mrc.inference.export.source import LiveModel
from mrc.inference.networks import Arrays
from mrc.inference.networks.onnx import OnnxNetwork
from mrc_base.model_files import ONNX


def write_onnx(source: LiveModel, folder: Path, int8: bool) -> None:
    cuts = find_cuts(source)
    rest, weights = graph_around(cuts, source)
    layers = Layers(source.model.config, int8)
    nodes = _converted(rest, cuts, source, layers)
    _add_layers(layers, cuts, weights, source.session)

    signature, declared = source.model.task.signature, onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        _in_order([*nodes, *layers.nodes]),
        source.model.task.name,
        [declared(name, onnx.TensorProto.INT32, axes) for name, axes in signature.inputs.items()],
        [declared(name, onnx.TensorProto.FLOAT, axes) for name, axes in signature.outputs.items()],
    )
    save(graph, layers.constants, folder / ONNX)
    source.describe(folder)


def run_onnx(folder: Path, batches: Sequence[Arrays]) -> list[Arrays]:
    network = OnnxNetwork(folder / ONNX)
    return [network.run_whole(batch) for batch in batches]


def _converted(
    rest: tf.GraphDef, cuts: Sequence[Landmark], source: LiveModel, layers: Layers
) -> list[onnx.NodeProto]:
    """The nodes of `rest`, whose constants go to `layers`. Each cut's ends keep their names."""
    ends = {**source.inputs, **source.outputs}
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(rest, name="")
    converted = tfonnx.process_tf_graph(
        graph,
        opset=OPSET,
        input_names=[f"{node.name}:0" for node in rest.node if node.op == "Placeholder"],
        output_names=[
            *(tensor.name for tensor in source.outputs.values()),
            *sorted({cut.input.name for cut in cuts} - {cut.output.name for cut in cuts}),
        ],
        tensors_to_rename={tensor.name: name for name, tensor in ends.items()},
    )
    result = optimizer.optimize_graph(converted, catch_errors=False).make_graph("")
    for constant in result.initializer:
        layers.constant(constant.name, onnx.numpy_helper.to_array(constant))
    return list(result.node)


def _add_layers(
    layers: Layers, cuts: Sequence[Landmark], weights: dict[str, Any], session: tf.Session
) -> None:
    for name, value in session.run(weights).items():
        layers.constant(name, value)
    values = session.run({cut.owner: cut.weights for cut in cuts if cut.weights})
    for cut in cuts:
        own = (cut.owner, *values[cut.owner]) if cut.weights else ()
        getattr(layers, cut.layer)(cut.input.name, cut.output.name, *own)


def _in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    maker = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {
        index: [maker[name] for name in node.input if name in maker]
        for index, node in enumerate(nodes)
    }
    return [nodes[index] for index in TopologicalSorter(needs).static_order()]
