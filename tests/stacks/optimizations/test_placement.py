"""Where the optimiser's state lies, with a second CPU device in the place of a GPU."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from optimizations.tf_optimization import Optimizer, Update


def run_step(own_step=False, **options):
    """Return the report of a step that doubles the scale, and the optimised graph's nodes."""
    with tf.Graph().as_default(), tf.device("/cpu:1"):
        if own_step:
            with tf.device(None):
                step = tf.Variable(0, False, name="global_step", dtype=tf.int64, use_resource=False)
            tf.add_to_collection(tf.GraphKeys.GLOBAL_STEP, step)
        weights = tf.get_variable("kernel", [64, 64], use_resource=True)
        loss = tf.reduce_sum(weights * tf.placeholder_with_default(2.0, []))
        optimizer = Optimizer(loss, 0.1, 10, 0, None, True, 1, None, 4, **options)
        metadata, traced = tf.RunMetadata(), tf.RunOptions(output_partition_graphs=True)
        nodes = []
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2, "GPU": 0})) as session:
            start = [tf.global_variables_initializer(), tf.local_variables_initializer()]
            for fetches in (start, [optimizer.train_op, optimizer.report]):
                _, report = session.run(fetches, options=traced, run_metadata=metadata)
                nodes += [node for graph in metadata.partition_graphs for node in graph.node]
    return Update(*report), nodes


@pytest.mark.parametrize("own_step", [False, True])
def test_what_scripts_fetch_beside_the_update_stays_on_the_host(own_step):
    """From another device the fetch would be a copy, made before the update."""
    update, nodes = run_step(own_step)
    devices = {node.name: node.device[-5:] for node in nodes}
    assert devices["global_step"] == devices["loss_scale"] == "CPU:0"
    assert devices["kernel"] == devices["kernel/adam_m"] == "CPU:1"
    assert update.applied and update.loss_scale == 8
    np.testing.assert_allclose([update.lr, update.grad_norm], [0.1, 128], rtol=1e-6)


def test_the_session_keeps_no_zeros_as_constants():
    """Each of its executors would hold one for every shape of weight."""
    _, nodes = run_step(accumulate=True)
    constants = [tf.make_ndarray(node.attr["value"].tensor) for node in nodes if node.op == "Const"]
    assert constants and not [each for each in constants if each.size > 64 and not each.any()]
