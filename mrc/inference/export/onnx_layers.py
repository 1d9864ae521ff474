"""Write the costly layers in the forms that onnxruntime runs as single kernels.

On a CPU, its other fused operators do not pay: SkipLayerNormalization and MatMulNBits are slower
than what they replace, and MultiHeadAttention is no faster.
"""

from __future__ import annotations

import math

import numpy as np
import onnx

from models.config import BertConfig

OPSET = 17  # the first with LayerNormalization
# Without VNNI, x86 adds pairs of uint8 * int8 products in 16 bits: 2 * 255 * 64 still fits.
_LARGEST_WEIGHT = 64
_LARGEST_INPUT, _INPUT_ZERO = 127, 128
_TINY = 1e-20  # the scale of a row or column of zeros


class Layers:
    """Collects nodes and constants. Each layer reads the tensor named `x`, [T, width], into `y`.

    Weights are named after their `owner`, so that layers which share them store them once.
    """

    def __init__(self, config: BertConfig, int8: bool) -> None:
        self._epsilon, self._int8 = config.layer_norm_eps, int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def constant(self, name: str, value: np.ndarray | np.generic) -> str:
        self.constants[name] = np.asarray(value)
        return name

    def layer_norm(self, x: str, y: str, owner: str, *weights: np.ndarray) -> None:
        names = map(self.constant, (f"{owner}gamma", f"{owner}beta"), weights)
        self._node("LayerNormalization", y, x, *names, epsilon=float(self._epsilon))

    def gelu(self, x: str, y: str) -> None:
        """Write it in the one order that onnxruntime recognises, and fuses with the bias before."""
        scaled = self._node("Div", f"{y}/scaled", x, self._number(math.sqrt(2)))
        erf = self._node("Erf", f"{y}/erf", scaled)
        gate = self._node("Add", f"{y}/gate", erf, self._number(1))
        self._node("Mul", y, self._node("Mul", f"{y}/gated", x, gate), self._number(0.5))

    def dense(self, x: str, y: str, owner: str, kernel: np.ndarray, *bias: np.ndarray) -> None:
        product = f"{y}/product" if bias else y
        if self._int8:
            self._int8_product(x, product, owner, kernel)
        else:
            self._node("MatMul", product, x, self.constant(f"{owner}/kernel", kernel))
        if bias:
            self._node("Add", y, product, self.constant(f"{owner}/bias", *bias))

    def scatter(self, x: str, rows: str, count: str, y: str) -> None:
        """Put the rows of `x`, [T, ...], at the distinct `rows` of `count` rows of zeros.

        TensorFlow does it as a sum of segments, which tf2onnx would convert into a sort.
        """
        last = self.constant("last_axis", np.array([-1], np.int64))

        def as_column(name: str, role: str) -> str:
            wide = self._node("Cast", f"{y}/{role}_int64", name, to=onnx.TensorProto.INT64)
            return self._node("Unsqueeze", f"{y}/{role}", wide, last)

        row_shape = self._node("Shape", f"{y}/row_shape", x, start=1)
        shape = self._node("Concat", f"{y}/shape", as_column(count, "count"), row_shape, axis=0)
        zero = self._node("CastLike", f"{y}/zero", self._number(0), x)
        zeros = self._node("Expand", f"{y}/zeros", zero, shape)
        self._node("ScatterND", y, zeros, as_column(rows, "rows"), x)

    def _int8_product(self, x: str, y: str, owner: str, kernel: np.ndarray) -> None:
        """Multiply in 8 bits, with a scale for each column of the kernel and for each token.

        onnxruntime's own quantiser has one scale for a whole batch. The few tokens with huge
        activations then blur all others, and an answer depends on what it was batched with.
        """
        column_scales = np.maximum(np.abs(kernel).max(axis=0) / _LARGEST_WEIGHT, _TINY)
        rounded = np.rint(kernel / column_scales).astype(np.int8)
        token_scales = self._token_scales(x, y)  # [T]
        zero = self.constant("input_zero", np.uint8(_INPUT_ZERO))
        zeros = self._node(
            "Expand", f"{y}/zeros", zero, self._node("Shape", f"{y}/T", token_scales)
        )
        product = self._node(
            "MatMulIntegerToFloat",
            f"{y}/unscaled",
            self._node("QuantizeLinear", f"{y}/bytes", x, token_scales, zeros, axis=0),
            self.constant(f"{owner}/kernel", rounded),
            self._number(1),
            self.constant(f"{owner}/column_scales", column_scales.astype(np.float32)),
            zero,
            domain="com.microsoft",
        )
        last = self.constant("last_axis", np.array([-1], np.int64))
        upright = self._node("Unsqueeze", f"{y}/upright", token_scales, last)
        self._node("Mul", y, product, upright)

    def _token_scales(self, x: str, y: str) -> str:
        # Two passes that only read are cheaper than Abs, which writes a copy.
        high = self._node("ReduceMax", f"{y}/high", x, axes=[1], keepdims=0)
        low = self._node("ReduceMin", f"{y}/low", x, axes=[1], keepdims=0)
        depth = self._node("Neg", f"{y}/depth", low)
        reach = self._node("Max", f"{y}/reach", high, depth, self._number(_TINY))
        return self._node("Div", f"{y}/token_scales", reach, self._number(_LARGEST_INPUT))

    def _number(self, value: float) -> str:
        return self.constant(f"number_{value}", np.float32(value))

    def _node(self, op: str, output: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(onnx.helper.make_node(op, inputs, [output], output, **attributes))
        return output
