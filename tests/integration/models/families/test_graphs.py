"""What each family's graph must do, whatever transformers does."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.heads.network import last_states, states_at
from models.layers import Mode
from models.precision import Precision
from tests.stacks.models.families import test_graphs as in_stacks
from tests.stacks.models.families.test_graphs import BATCH, config_of, states_of

session = in_stacks.session


@pytest.mark.parametrize("family", ["albert", "deberta-v3", "modernbert"])
def test_recomputing_and_16_bits_keep_the_gradients_under_dropout(session, family):
    seed, config = tf.constant([1, 2], tf.int64), config_of(family, initializer_range=0.2)
    modes = [
        Mode(dropout_seed=seed),
        Mode(dropout_seed=seed, recompute=True),
        Mode(Precision.named("float16"), seed),
        Mode(Precision.named("bfloat16"), seed, recompute=True),
    ]
    pull = np.random.RandomState(0).normal(size=(31, 8)).astype(np.float32)
    pulled = [tf.cast(states_of(config, mode), tf.float32) * pull for mode in modes]
    gradients = [
        tf.concat([tf.reshape(each, [-1]) for each in tf.gradients(y, tf.trainable_variables())], 0)
        for y in pulled
    ]
    session.run(tf.global_variables_initializer())
    plain, *others = session.run(gradients)
    errors = [np.linalg.norm(other - plain) / np.linalg.norm(plain) for other in others]
    np.testing.assert_array_less(errors, [1e-5, 0.01, 0.05])


@pytest.mark.parametrize(
    ("family", "recompute"),
    [("albert", False), ("deberta-v2", False), ("deberta-v3", True), ("modernbert", True)],
)
def test_selected_states_and_gradients_equal_those_picked_from_all(session, family, recompute):
    config = config_of(family, initializer_range=0.2, hidden_dropout_prob=0.3)
    mode = Mode(dropout_seed=tf.constant([1, 2], tf.int64), recompute=recompute)
    inputs = {name: tf.constant(x) for name, x in BATCH.items()}
    positions = tf.constant([44, 0, 21, 20, 0])  # from every window, out of order, with a repeat
    every, packing = last_states(inputs, config, mode)
    picked = tf.gather(tf.reshape(packing.unpack(every), [-1, 8]), positions)
    pull = np.random.RandomState(0).normal(size=(5, 8)).astype(np.float32)
    results = [
        [states, *map(tf.convert_to_tensor, tf.gradients(states * pull, tf.trainable_variables()))]
        for states in (states_at(positions, inputs, config, mode), picked)
    ]
    session.run(tf.global_variables_initializer())
    for ours, expected in zip(*session.run(results)):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=2e-5)
