"""Write an ONNX file one weight at a time. `onnx.save` would hold them all four times over."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
import onnx
from onnx.external_data_helper import save_external_data, set_external_data

from mrc_base import __version__
from mrc.inference.export.onnx.layers import OPSET
from mrc.inference.networks.onnx import PRODUCER

LARGEST_SINGLE_FILE = 2_000_000_000  # a protocol buffer ends at 2 GiB
_SMALLEST_APART = 1024  # bytes; onnxruntime reads shapes from small constants, in the file itself


def save(graph: onnx.GraphProto, constants: dict[str, np.ndarray], path: Path) -> None:
    """It empties `constants`. Messages laid end to end read as one, with all of their items."""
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
    """Its number, its length in groups of seven bits, and then all that was written to it."""
    size = message.tell()
    *lower, highest = (size >> shift & 127 for shift in range(0, size.bit_length(), 7))
    file.write(bytes([number << 3 | 2, *(group | 128 for group in lower), highest]))
    message.seek(0)
    shutil.copyfileobj(message, file)
