import logging

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models import init_from_checkpoint
from mrc_base.errors import UserError
from tests.unit.models import tiny_weights as tiny

NAME = "bert/embeddings/word_embeddings"
STORED = np.random.RandomState(0).normal(size=(512, 64)).astype(np.float32)

both_kinds = pytest.mark.parametrize("resource", [True, False], ids=["resource", "ref"])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return tiny.write_checkpoint(tmp_path_factory.mktemp("weights") / "model.ckpt", {NAME: STORED})


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def variable(resource=True, name=NAME, dtype=tf.float32):
    return tf.get_variable(name, STORED.shape, dtype, tf.ones_initializer(), use_resource=resource)


def adam_step(weights):
    return tf.train.AdamOptimizer(0.5).minimize(tf.reduce_sum(weights))


@both_kinds
@pytest.mark.parametrize("optimiser_first", [True, False])
def test_a_monitored_session_trains_from_the_weights(prefix, caplog, resource, optimiser_first):
    caplog.set_level(logging.INFO, "mrc")
    weights, head = variable(resource), variable(resource, "head")
    step = adam_step(weights) if optimiser_first else None
    init_from_checkpoint(prefix)
    step = step or adam_step(weights)
    with tf.train.MonitoredTrainingSession() as session:
        np.testing.assert_array_equal(session.run(weights), STORED)
        assert session.run(head).min() == 1
        session.run(step)
        np.testing.assert_allclose(session.run(weights), STORED - 0.5, atol=1e-5)
    assert "new: head" in caplog.text


@both_kinds
def test_an_earlier_initialiser_gives_the_weights_every_time(prefix, resource):
    weights = variable(resource)
    step, initialise = adam_step(weights), tf.global_variables_initializer()
    init_from_checkpoint(f"{prefix}.index")
    for _ in range(2):
        with tf.Session() as session:
            session.run(initialise)
            np.testing.assert_array_equal(session.run(weights), STORED)
            session.run(step)


@both_kinds
def test_a_session_that_has_already_run_gets_the_weights(prefix, resource):
    weights = variable(resource)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        init_from_checkpoint(prefix.parent)
        session.run(tf.global_variables_initializer())
        np.testing.assert_array_equal(session.run(weights), STORED)


@both_kinds
def test_the_graph_stays_small_and_can_be_saved(prefix, graph, tmp_path, resource):
    weights = variable(resource)
    init_from_checkpoint(prefix)
    assert graph.as_graph_def().ByteSize() < STORED.nbytes / 10
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        saved = tf.train.Saver().save(session, str(tmp_path / "saved"))
    assert tf.train.list_variables(saved) == [(NAME, [512, 64])]
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(f"{saved}.meta").restore(session, saved)
        (restored,) = tf.trainable_variables()
        assert restored.name == weights.name
        np.testing.assert_array_equal(session.run(restored), STORED)


def test_float16_variables_and_later_copies_follow(prefix):
    weights = variable(dtype=tf.float16)
    init_from_checkpoint(prefix)
    master = tf.Variable(tf.cast(weights.initial_value, tf.float32))
    with tf.Session() as session:
        session.run(master.initializer)
        np.testing.assert_array_equal(session.run(master), STORED.astype(np.float16))


def test_a_graph_with_nothing_to_load_is_refused(prefix):
    variable(name=f"tower/{NAME}")
    with pytest.raises(UserError, match="no trainable variable under bert/"):
        init_from_checkpoint(prefix)
