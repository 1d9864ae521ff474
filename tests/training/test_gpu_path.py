"""What can be known of 16-bit hardware without any: TensorFlow's registry lists its kernels."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from models.config import BertConfig
from models.heads.span import SpanNetwork
from models.layers import Mode
from models.precision import Precision
from optimizations.tf_optimization import Optimizer

NAMES = {"input_ids": 2, "input_mask": 2, "segment_ids": 2, "rows": 1}


def has_kernel(op, device):
    def allowed(constraint):
        return op.get_attr(constraint.name) in map(tf.as_dtype, constraint.allowed_values.list.type)

    kernels = get_registered_kernels_for_op(op.type).kernel
    there = (kernel for kernel in kernels if kernel.device_type in (device, "DEFAULT"))
    return any(all(map(allowed, kernel.constraint)) for kernel in there)


WITH_CUDA = pytest.mark.xfail(not tf.test.is_built_with_cuda(), reason="lists none", run=False)


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        pytest.param("GPU", tf.float16, marks=WITH_CUDA),
        pytest.param("GPU", tf.bfloat16, marks=[WITH_CUDA, pytest.mark.main_stack]),
        pytest.param("CPU", tf.bfloat16, marks=pytest.mark.main_stack),
    ],
)
def test_every_op_of_a_step_has_a_kernel(device, dtype):
    with tf.Graph().as_default():
        ranks = {**NAMES, "start_positions": 1, "end_positions": 1}
        inputs = {name: tf.placeholder(tf.int32, [None] * rank) for name, rank in ranks.items()}
        mode = Mode(Precision(dtype, dtype), tf.placeholder(tf.int64, [2]))
        losses = SpanNetwork().losses(
            SpanNetwork().outputs(inputs, BertConfig(64, 16, 1, 2, 32), mode), inputs
        )
        optimizer = Optimizer(tf.reduce_sum(losses), 1e-3, 10, 1, use_fp16=True, accumulate=True)

    step, waiting = set(), [optimizer.train_op]
    while waiting:
        op = waiting.pop()
        if op not in step:
            step.add(op)
            waiting += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    assert len(step) > 500
    lacking = {
        (op.type, *(x.dtype.name for x in op.inputs)) for op in step if not has_kernel(op, device)
    }
    assert not lacking
    assert "Where" not in {op.type for op in step}  # the host would wait for its size
