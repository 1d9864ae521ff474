"""What can be known of a GPU without one: TensorFlow's registry lists its kernels."""

from dataclasses import replace
from functools import lru_cache

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from models.config import BertConfig
from models.precision import Precision
from mrc import resolve
from mrc.cluster import Cluster
from mrc.registry import TASKS
from mrc.training.graph import TrainingGraph
from mrc.training.job import prepare
from tests.unit.models.families.tiny import CONFIGS

SAME_GRAPH = ("c3", "race", "multispanqa")  # as choice and spans
VARIANTS = [
    *((task, {}) for task in TASKS.registered if task not in SAME_GRAPH),
    ("ner", {"crf": True, "optimizer": "momentum", "ema": 0.9}),
    ("pretrain", {"optimizer": "lamb", "recompute": True, "ema": 0.9, "freeze_layers": 0}),
    *(("classify", {"family": name}) for name in ("albert", "deberta-v2", "modernbert")),
]
# The host would wait for the size of the first two, and op determinism refuses the third.
UNFIT_FOR_A_GPU = {"Where", "Unique", "ScatterAdd"}


@lru_cache(maxsize=None)
def kernels_of(op_type, device):
    """For each kernel, the types that it allows for each attribute."""
    return [
        {
            each.name: list(map(tf.as_dtype, each.allowed_values.list.type))
            for each in kernel.constraint
        }
        for kernel in get_registered_kernels_for_op(op_type).kernel
        if kernel.device_type in (device, "DEFAULT")
    ]


def has_kernel(op, device):
    return any(
        all(op.get_attr(name) in types for name, types in kernel.items())
        for kernel in kernels_of(op.type, device)
    )


def ops_behind(fetches):
    found, waiting = set(), [getattr(each, "op", each) for each in tf.nest.flatten(fetches)]
    while waiting:
        op = waiting.pop()
        if op not in found:
            found.add(op)
            waiting += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return found


@pytest.fixture(scope="module", params=VARIANTS, ids=lambda each: "-".join([each[0], *each[1]]))
def job(request):
    task, given = request.param[0], dict(request.param[1])
    family = given.pop("family", None)
    small = {"num_layers": 1, "max_train_examples": 8, "max_dev_examples": 2}
    cluster = Cluster()
    cluster.gpu = 0  # no session is opened, so it only shapes the graph
    job = prepare(resolve.with_defaults(task, {**small, **given}), cluster)
    return replace(job, config=BertConfig.from_dict(CONFIGS[family])) if family else job


def test_every_op_of_a_step_and_an_evaluation_has_a_kernel(job, monkeypatch):
    assert_has_kernels(job, "float16", ["GPU"], monkeypatch)


def assert_has_kernels(job, precision, devices, monkeypatch):
    if not tf.test.is_built_with_cuda():
        pytest.skip("they need a TensorFlow that is built with CUDA, as those for x86-64 are")
    native = Precision(tf.as_dtype(precision), tf.as_dtype(precision))
    monkeypatch.setattr(Precision, "named", lambda name: native)
    with tf.Graph().as_default():
        graph = TrainingGraph(
            replace(job, settings=replace(job.settings, precision=precision)), 1, 9
        )

    ops = ops_behind([graph.optimizer.train_op, graph.outputs])
    assert len(ops) > 500
    lacking = {
        (device, op.type, *(x.dtype.name for x in op.inputs))
        for device in devices
        for op in ops
        if not has_kernel(op, device)
    }
    assert not lacking
    assert not UNFIT_FOR_A_GPU & {op.type for op in ops}
