"""The optimiser, on a linear loss whose gradient is fed."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from optimizations.rules import AdamW, Lamb, Momentum
from optimizations.schedule import Decay
from optimizations.tf_optimization import Optimizer

START = np.array([1.0, -2.0, 3.0], np.float32)


class Rig:
    def __init__(self, name="kernel", resource=True, own_step=False, **options):
        with tf.Graph().as_default():
            self.own_step = tf.train.get_or_create_global_step() if own_step else None
            self.weights = tf.get_variable(name, initializer=START, use_resource=resource)
            self.gradient = tf.placeholder(tf.float32, [3])
            loss = tf.reduce_sum(self.weights * self.gradient)
            self.optimizer = Optimizer(loss, 0.1, 10, 2, **options)
            self.session = tf.Session()
            self.session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])

    def step(self, gradient):
        optimizer = self.optimizer
        fetches = [optimizer.train_op, optimizer.global_step, optimizer.loss_scale]
        return tuple(self.session.run(fetches, {self.gradient: gradient})[1:])

    def values(self):
        return self.session.run(self.weights)


@pytest.mark.parametrize("bias_correction", [False, True])
@pytest.mark.parametrize(("name", "decay"), [("kernel", 0.1), ("bias", 0), ("LayerNorm/gamma", 0)])
def test_adamw_equals_the_paper(bias_correction, name, decay):
    rig = Rig(name, rule=AdamW(0.1, bias_correction), use_fp16=True)
    weights, mean, square = START.astype(float), 0, 0
    for done, gradient in enumerate(np.random.RandomState(0).normal(size=(10, 3))):
        assert rig.step(gradient)[0] == done + 1
        gradient = gradient / max(1, np.linalg.norm(gradient))  # clipped after unscaling
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        first, second = (1 - beta ** (done + 1) * bias_correction for beta in (0.9, 0.999))
        update = mean / first / (np.sqrt(square / second) + 1e-6) + decay * weights
        weights -= np.interp(done, [0, 2, 10], [0, 0.1, 0]) * update
    np.testing.assert_allclose(rig.values(), weights, atol=2e-5)


@pytest.mark.parametrize("bias_correction", [False, True])
def test_lamb_equals_the_paper(bias_correction):
    rig = Rig(rule=Lamb(0.1, bias_correction, 0.8, 0.9, 1e-3), clip_norm=None)
    weights, mean, square = START.astype(float), 0, 0
    for done, gradient in enumerate(np.random.RandomState(0).normal(size=(10, 3))):
        rig.step([np.inf, 0, 0])  # skipped, so it must leave no trace
        rig.step(gradient)
        mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
        first, second = (1 - beta ** (done + 1) * bias_correction for beta in (0.8, 0.9))
        update = mean / first / (np.sqrt(square / second) + 1e-3) + 0.1 * weights
        trust = np.linalg.norm(weights) / np.linalg.norm(update)
        weights -= np.interp(done, [0, 2, 10], [0, 0.1, 0]) * trust * update
    np.testing.assert_allclose(rig.values(), weights, atol=2e-5)


def test_momentum_with_polynomial_decay_equals_the_paper():
    rig = Rig(rule=Momentum(0.1, 0.7), decay=Decay(power=2, end=0.02), clip_norm=None)
    weights, velocity = START.astype(float), 0
    for done, gradient in enumerate(np.random.RandomState(0).normal(size=(10, 3))):
        rig.step([np.inf, 0, 0])
        rig.step(gradient)
        velocity = 0.7 * velocity + gradient
        rate = 0.05 * done if done < 2 else 0.02 + 0.08 * ((10 - done) / 8) ** 2
        weights -= rate * (velocity + 0.1 * weights)
    np.testing.assert_allclose(rig.values(), weights, atol=2e-5)


def test_the_scale_halves_on_overflow_and_doubles_after_clean_steps():
    rig, clean = Rig(use_fp16=True, init_loss_scale=4, loss_count=2), [1, 1, 1]
    steps = [clean, [np.inf, 0, 0], clean, clean, *[[0, np.nan, 0]] * 3]
    assert list(map(rig.step, steps)) == [(1, 4), (1, 2), (2, 2), (3, 4), (3, 2), (3, 1), (3, 1)]
    assert np.isfinite(rig.values()).all()


def test_a_scripts_own_global_step_and_old_style_variables():
    usual, old = Rig(), Rig(resource=False, own_step=True)
    for done in range(5):
        assert usual.step([1, 2, 3]) == old.step([1, 2, 3]) == (done + 1, 1)
    np.testing.assert_allclose(old.values(), usual.values(), rtol=1e-6)
    assert old.session.run(old.own_step) == 5


def test_a_static_scale_stays():
    rig = Rig(use_fp16=True, init_loss_scale=4, loss_count=1, dynamic_loss_scale=False)
    assert list(map(rig.step, [[1, 1, 1], [np.inf, 0, 0]])) == [(1, 4), (1, 4)]


def test_accumulated_shares_equal_their_sum_and_an_overflow_leaves_no_trace():
    whole, shares = Rig(), Rig(accumulate=True)
    shares.session.run(shares.optimizer.accumulate_op, {shares.gradient: [np.inf, 0, 0]})
    assert shares.step([1, 1, 1])[0] == 0
    for first, second in np.random.RandomState(0).normal(size=(4, 2, 3)):
        whole.step(first + second)
        shares.session.run(shares.optimizer.accumulate_op, {shares.gradient: first})
        shares.step(second)
    np.testing.assert_allclose(shares.values(), whole.values(), atol=1e-6)
