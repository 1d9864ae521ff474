"""The compiled optimiser against the uncompiled one, which other tests hold to the papers."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from optimizations import gradients
from optimizations.compiled import CompiledOptimizer
from optimizations.rules import AdamW, Lamb, Momentum
from optimizations.state import initial_values, stored_values
from optimizations.tf_optimization import Optimizer

SHAPES = {"kernel": (3, 2), "bias": (2,), "frozen": (2,), "table": (4, 2), "unused": (1,)}
SHARES = {"frozen": 0.0, "table": 0.5}


def train(compiled, inputs, start=(), **options):
    """Return each step's report, and the state that a checkpoint would then store."""
    with tf.Graph().as_default():
        weights = {
            name: tf.get_variable(name, shape, initializer=tf.ones_initializer(), use_resource=True)
            for name, shape in SHAPES.items()
        }
        fed = tf.placeholder(tf.float32, [2, 3])

        def loss():
            hidden = tf.matmul(fed, weights["kernel"]) + weights["bias"] + weights["frozen"]
            return tf.reduce_sum(tf.sin(hidden * tf.gather(weights["table"].value(), [1, 1])))

        options.update(use_fp16=True, loss_count=2, rate_share=lambda name: SHARES.get(name, 1.0))
        kind, given = (CompiledOptimizer, loss) if compiled else (Optimizer, loss())
        optimizer, reports = kind(given, 0.1, 10, 2, average_decay=0.5, **options), []
        # A device that an op on a variable asks for would become that variable's.
        on_variables = [
            op
            for op in tf.get_default_graph().get_operations()
            if any(each.dtype == tf.resource for each in (*op.inputs, *op.outputs))
        ]
        assert not [op.name for op in on_variables if op.device]
        with tf.Session() as session:
            restored = {initial_values()[name]: start[name] for name in start}
            session.run(tf.variables_initializer(tf.global_variables()), restored)
            session.run(tf.local_variables_initializer())
            for first, last in inputs:
                if options["accumulate"]:
                    session.run(optimizer.accumulate_op, {fed: first})
                reports.append(session.run([optimizer.train_op, optimizer.report], {fed: last})[1])
            return np.array(reports), session.run(stored_values())


@pytest.mark.parametrize(
    ("rule", "accumulate"),
    [(AdamW(0.1), False), (AdamW(0.1, True), True), (Lamb(0.1), True), (Momentum(0.1), False)],
)
def test_it_trains_alike_and_takes_over_the_others_checkpoint(rule, accumulate, monkeypatch):
    monkeypatch.setattr(gradients, "BUCKET_FLOATS", 7)  # so that there are two
    inputs = np.random.RandomState(0).normal(size=(8, 2, 2, 3))
    inputs[5] = np.nan  # an overflow
    options = {"rule": rule, "accumulate": accumulate}
    reports, expected = train(False, inputs, **options)
    _, half_done = train(False, inputs[:3], **options)
    later, state = train(True, inputs[3:], half_done, **options)

    assert later[:, 0].tolist() == [1, 1, 0, 1, 1]
    np.testing.assert_allclose(later, reports[3:], rtol=1e-4)
    assert state.keys() == expected.keys()
    for name in state:
        np.testing.assert_allclose(state[name], expected[name], rtol=1e-4, atol=1e-6, err_msg=name)
