"""What each family's graph must do, whatever transformers does."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.layers import Mode
from models.precision import Precision
from tests.stacks.models.families import test_graphs as in_stacks
from tests.stacks.models.families.test_graphs import config_of, states_of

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
