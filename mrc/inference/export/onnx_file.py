"""Convert the TensorFlow graph to ONNX.

The layers that onnxruntime has quick kernels for are cut out, tf2onnx converts what is left, and
they are put back as those kernels. No weight passes through tf2onnx, which would copy it often.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import IO, Mapping, Sequence

import numpy as np
import onnx
import tensorflow.compat.v1 as tf
from graphlib import TopologicalSorter
from onnx.external_data_helper import save_external_data, set_external_data
from tf2onnx import optimizer, tfonnx

from models.landmarks import Landmark, landmarks_in
from models.weights.names import ENCODER_SCOPE
from mrc.inference.backends import Arrays
from mrc.inference.backends.onnx import PRODUCER, OnnxBackend
from mrc.inference.backends.tensorflow import TensorFlowBackend
from mrc.inference.export.onnx_layers import OPSET, Layers
from mrc.inference.model import Model
from mrc_base import __version__
from mrc_base.model_files import ONNX

LARGEST_SINGLE_FILE = 2_000_000_000  # a protocol buffer ends at 2 GiB
_SMALLEST_APART = 1024  # bytes; onnxruntime reads shapes from small constants, in the file itself
_FLOAT32 = tf.AttrValue(type=tf.float32.as_datatype_enum)


def write_onnx(model: Model, source: TensorFlowBackend, folder: Path, int8: bool) -> None:
    cuts = _find_cuts(source)
    rest, weights = _graph_around(cuts, source)
    layers = Layers(model.config, int8)
    nodes = _convert(rest, cuts, source, layers)
    _add_layers(layers, cuts, weights, source.session)

    signature, declared = model.task.signature, onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        _topologically_sorted([*nodes, *layers.nodes]),
        model.task.name,
        [declared(name, onnx.TensorProto.INT32, axes) for name, axes in signature.inputs.items()],
        [declared(name, onnx.TensorProto.FLOAT, axes) for name, axes in signature.outputs.items()],
    )
    _save(graph, layers.constants, folder / ONNX)


def run_onnx(folder: Path, batches: Sequence[Arrays]) -> list[Arrays]:
    backend = OnnxBackend(folder / ONNX)
    return [backend.run_whole(batch) for batch in batches]


def _find_cuts(source: TensorFlowBackend) -> list[Landmark]:
    """Select the layers to cut out. A head's dense layers stay, and so stay in float32."""
    graph, outputs = source.session.graph, [each.op.name for each in source.outputs.values()]
    needed = {n.name for n in tf.graph_util.extract_sub_graph(graph.as_graph_def(), outputs).node}
    return [
        each
        for each in landmarks_in(graph)
        if each.output.op.name in needed
        and each.layer != "residual"
        and (each.layer != "dense" or each.owner.startswith(ENCODER_SCOPE))
    ]


def _graph_around(
    cuts: Sequence[Landmark], source: TensorFlowBackend
) -> tuple[tf.GraphDef, dict[str, tf.Variable]]:
    """Replace the cuts' outputs and the variables by placeholders. Return the variables too."""
    variables = source.variables
    holes = {
        **{cut.output.op.name: cut.output for cut in cuts},
        **variables,
    }
    whole = source.session.graph.as_graph_def()
    for node in whole.node:
        if node.name in holes:
            hole = holes[node.name]
            dtype = tf.AttrValue(type=hole.dtype.base_dtype.as_datatype_enum)
            shape = tf.AttrValue(shape=hole.shape.as_proto())
            _rewrite(node, "Placeholder", [], dtype=dtype, shape=shape)
        elif node.op == "ReadVariableOp":
            _rewrite(node, "Identity", node.input, T=_FLOAT32)
        elif node.op == "ResourceGather":
            _rewrite(node, "Gather", node.input, Tparams=_FLOAT32, Tindices=node.attr["Tindices"])
    ends = [*source.inputs.values(), *source.outputs.values()]
    ends += [x for cut in cuts for x in cut.inputs]
    rest = tf.graph_util.extract_sub_graph(whole, [tensor.op.name for tensor in ends])
    return rest, {
        f"{node.name}:0": variables[node.name] for node in rest.node if node.name in variables
    }


def _rewrite(node: tf.NodeDef, op: str, inputs: Sequence[str], **attributes: tf.AttrValue) -> None:
    node.CopyFrom(tf.NodeDef(name=node.name, op=op, input=inputs, attr=attributes))


def _convert(
    rest: tf.GraphDef, cuts: Sequence[Landmark], source: TensorFlowBackend, layers: Layers
) -> list[onnx.NodeProto]:
    """Convert `rest`, and give its constants to `layers`. Each cut's ends keep their names."""
    ends = {**source.inputs, **source.outputs}
    read_by_cuts = {x.name for cut in cuts for x in cut.inputs}
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(rest, name="")
    converted = tfonnx.process_tf_graph(
        graph,
        opset=OPSET,
        input_names=[f"{node.name}:0" for node in rest.node if node.op == "Placeholder"],
        output_names=[
            *(tensor.name for tensor in source.outputs.values()),
            *sorted(read_by_cuts - {cut.output.name for cut in cuts}),
        ],
        tensors_to_rename={tensor.name: name for name, tensor in ends.items()},
    )
    result = optimizer.optimize_graph(converted, catch_errors=False).make_graph("")
    for constant in result.initializer:
        layers.constant(constant.name, onnx.numpy_helper.to_array(constant))
    return list(result.node)


def _add_layers(
    layers: Layers,
    cuts: Sequence[Landmark],
    weights: Mapping[str, tf.Variable],
    session: tf.Session,
) -> None:
    for name, value in session.run(weights).items():
        layers.constant(name, value)
    values = session.run({cut.owner: cut.weights for cut in cuts if cut.weights})
    for cut in cuts:
        own = (cut.owner, *values[cut.owner]) if cut.weights else ()
        getattr(layers, cut.layer)(*(x.name for x in cut.inputs), cut.output.name, *own)


def _topologically_sorted(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    maker = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {
        index: [maker[name] for name in node.input if name in maker]
        for index, node in enumerate(nodes)
    }
    return [nodes[index] for index in TopologicalSorter(needs).static_order()]


def _save(graph: onnx.GraphProto, constants: dict[str, np.ndarray], path: Path) -> None:
    """Write one weight at a time, emptying `constants`. `onnx.save` holds them four times over.

    Protocol buffers that are laid end to end read as one, with all of their items.
    """
    apart = sum(value.nbytes for value in constants.values()) > LARGEST_SINGLE_FILE
    with tempfile.TemporaryFile(dir=path.parent) as body, path.open("wb") as file:
        body.write(graph.SerializeToString())
        while constants:
            name, value = constants.popitem()
            tensor = onnx.numpy_helper.from_array(value, name)
            if apart and value.nbytes >= _SMALLEST_APART:
                set_external_data(tensor, f"{path.name}.data")
                save_external_data(tensor, str(path.parent))
                tensor.ClearField("raw_data")
            body.write(onnx.GraphProto(initializer=[tensor]).SerializeToString())
        file.write(_without_graph(graph).SerializeToString())
        _append_field(file, onnx.ModelProto.GRAPH_FIELD_NUMBER, body)


def _without_graph(graph: onnx.GraphProto) -> onnx.ModelProto:
    domains = sorted({node.domain for node in graph.node})
    opsets = [onnx.helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
    return onnx.ModelProto(
        opset_import=opsets,
        ir_version=onnx.helper.find_min_ir_version_for(opsets[:1]),
        producer_name=PRODUCER,
        producer_version=__version__,
    )


def _append_field(file: IO[bytes], number: int, message: IO[bytes]) -> None:
    """Write a protocol buffer's field: its number, its length as a varint, and then `message`."""
    size = message.tell()
    *lower, highest = (size >> shift & 127 for shift in range(0, size.bit_length(), 7))
    file.write(bytes([number << 3 | 2, *(group | 128 for group in lower), highest]))
    message.seek(0)
    shutil.copyfileobj(message, file)
